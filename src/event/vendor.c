// SPDX-License-Identifier: MIT
/* The names in the CPU vendors' manuals, from libpfm4. It is loaded only when one is needed. */
#include "internal.h"

#include <perfmon/pfmlib_perf_event.h>
#include <string.h>

#define LIBRARY "libpfm.so.4"

struct libpfm {
	LIBRARY_FUNCTION(pfm_initialize);
	LIBRARY_FUNCTION(pfm_get_pmu_info);
	LIBRARY_FUNCTION(pfm_get_event_next);
	LIBRARY_FUNCTION(pfm_get_event_info);
	LIBRARY_FUNCTION(pfm_get_event_attr_info);
	LIBRARY_FUNCTION(pfm_get_os_event_encoding);
	LIBRARY_FUNCTION(pfm_strerror);
};

/* libpfm4 is started once, however often this is called. */
static struct error *start(struct libpfm *pfm)
{
	const struct library_import imports[] = {
		LIBRARY_IMPORT(pfm, pfm_initialize),
		LIBRARY_IMPORT(pfm, pfm_get_pmu_info),
		LIBRARY_IMPORT(pfm, pfm_get_event_next),
		LIBRARY_IMPORT(pfm, pfm_get_event_info),
		LIBRARY_IMPORT(pfm, pfm_get_event_attr_info),
		LIBRARY_IMPORT(pfm, pfm_get_os_event_encoding),
		LIBRARY_IMPORT(pfm, pfm_strerror),
	};
	int status;

	TRY(library_load(LIBRARY, imports, ARRAY_SIZE(imports)));
	status = pfm->pfm_initialize();
	return status == PFM_SUCCESS ? NULL : error_new("%s", pfm->pfm_strerror(status));
}

/* Steps to the next of the CPU models that libpfm4 knows. `model` starts zeroed. */
static bool next_model(const struct libpfm *pfm, pfm_pmu_info_t *model)
{
	for (pfm_pmu_t id = model->pmu + 1; id < PFM_PMU_MAX; id++) {
		*model = (pfm_pmu_info_t){ .size = sizeof(*model) };
		if (pfm->pfm_get_pmu_info(id, model) == PFM_SUCCESS &&
		    model->type == PFM_PMU_TYPE_CORE)
			return true;
	}
	return false;
}

/* `info` starts zeroed. */
static bool next_event(const struct libpfm *pfm, const pfm_pmu_info_t *model,
		       pfm_event_info_t *info)
{
	int index = info->name ? pfm->pfm_get_event_next(info->idx) : model->first_event;

	*info = (pfm_event_info_t){ .size = sizeof(*info) };
	return index >= 0 && pfm->pfm_get_event_info(index, PFM_OS_NONE, info) == PFM_SUCCESS;
}

static int encode(const struct libpfm *pfm, const char *name, struct perf_event_attr *attr)
{
	/* libpfm4 has its own struct perf_event_attr, which may be longer than the system's. */
	struct perf_event_attr full[2] = {};
	pfm_perf_encode_arg_t request = { .attr = full, .size = sizeof(request) };
	int status = pfm->pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT,
						    &request);

	*attr = (struct perf_event_attr){
		.type = full->type,
		.config = full->config,
		.config1 = full->config1,
		.config2 = full->config2,
		.exclude_user = full->exclude_user,
		.exclude_kernel = full->exclude_kernel,
	};
	return status;
}

static const char *model_with_event(const struct libpfm *pfm, const char *name)
{
	const char *prefix_end = strstr(name, "::");
	const char *start = prefix_end ? prefix_end + 2 : name;
	AUTO_FREE char *wanted = text_copy_part(start, strcspn(start, ".:"));

	for (pfm_pmu_info_t model = {}; next_model(pfm, &model);) {
		for (pfm_event_info_t info = {}; next_event(pfm, &model, &info);) {
			if (!strcasecmp(info.name, wanted))
				return model.name;
		}
	}
	return NULL;
}

/* On a hybrid CPU, an encoding is good only for the type of core that it was made for. */
static void add_to_own_core(const struct pmus *pmus, const struct perf_event_attr *attr,
			    struct event *event)
{
	vec_for_each(source, &event->sources) {
		if (source->attr.type == attr->type)
			return;
	}
	vec_for_each(pmu, &pmus->all) {
		if (pmu->type == attr->type)
			source_add(event, attr, pmu, NULL);
	}
}

static struct error *add_hybrid(const struct libpfm *pfm, const struct pmus *pmus, const char *name,
				struct perf_event_attr attr, struct event *event)
{
	add_to_own_core(pmus, &attr, event);
	for (pfm_pmu_info_t model = {}; !strstr(name, "::") && next_model(pfm, &model);) {
		AUTO_FREE char *qualified = text_format("%s::%s", model.name, name);

		if (model.is_present && encode(pfm, qualified, &attr) == PFM_SUCCESS)
			add_to_own_core(pmus, &attr, event);
	}
	if (event->sources.len)
		return NULL;
	return refuse_absent(event, "libpfm4 does not say which type of core its code is for");
}

static struct error *parse(const struct libpfm *pfm, const struct pmus *pmus, const char *name,
			   struct event *event)
{
	struct perf_event_attr attr;
	int status = encode(pfm, name, &attr);

	if (status == PFM_ERR_NOTFOUND && !model_with_event(pfm, name))
		return NULL;
	if (status == PFM_ERR_NOTFOUND)
		return refuse_absent(event, pmus->cores ? "it belongs to another model of CPU" :
							  no_pmu_cause());
	if (status != PFM_SUCCESS)
		return error_remedy(
			error_usage("event '%s': %s", event->name, pfm->pfm_strerror(status)),
			"`ktally list %.*s` shows the forms that work here.",
			(int)strcspn(name, ".:"), name);
	if (attr.type == PERF_TYPE_TRACEPOINT)
		return NULL;
	if (pmus->cores > 1 && attr.type >= PERF_TYPE_RAW)
		return add_hybrid(pfm, pmus, name, attr, event);
	if (attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE)
		source_add_to_cores(event, attr, pmus, NULL);
	else
		source_add(event, &attr, NULL, NULL);
	return NULL;
}

struct error *vendor_parse(const struct pmus *pmus, const char *name, struct event *event)
{
	struct libpfm pfm;

	/* libpfm4 would stop at a comma. */
	if (!*name || strchr(name, ',') || error_discard(start(&pfm)))
		return NULL;
	return parse(&pfm, pmus, name, event);
}

struct error *vendor_check(void)
{
	struct libpfm pfm;
	struct error *error = start(&pfm);

	return error ? error_prefix(error, "the CPU vendor's event names need libpfm4") : NULL;
}

/* An event with unit masks is listed once for each. */
static void add_event(const struct libpfm *pfm, struct catalog *catalog,
		      const pfm_event_info_t *info)
{
	size_t before = catalog->entries.len;

	for (int i = 0; i < info->nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };
		AUTO_FREE char *name = NULL;

		if (pfm->pfm_get_event_attr_info(info->idx, i, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
		    mask.type != PFM_ATTR_UMASK)
			continue;
		name = text_format("%s.%s", info->name, mask.name);
		catalog_add(catalog, GROUP_VENDOR, name, "%s", mask.desc ?: info->desc);
	}
	if (catalog->entries.len == before)
		catalog_add(catalog, GROUP_VENDOR, info->name, "%s", info->desc);
}

void vendor_events_list(struct catalog *catalog)
{
	struct libpfm pfm;

	if (error_discard(start(&pfm)))
		return;
	for (pfm_pmu_info_t model = {}; next_model(&pfm, &model);) {
		for (pfm_event_info_t info = {};
		     model.is_present && next_event(&pfm, &model, &info);)
			add_event(&pfm, catalog, &info);
	}
}
