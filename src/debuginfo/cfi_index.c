// SPDX-License-Identifier: MIT
/* Finds the FDE for an address, in .eh_frame or .debug_frame. Static programs have no index. */
#include "program_internal.h"

#include <dwarf.h>
#include <string.h>

#define LARGEST_SECTION (128 << 20)
#define FORMAT_BITS 0x0f

static size_t size_of_pointer(const struct cfi *cfi, uint8_t encoding)
{
	if (encoding & 7)
		return (size_t)1 << ((encoding & 7) - 1);
	return cfi->identity[EI_CLASS] == ELFCLASS32 ? 4 : 8;
}

/* Each letter after the z may have some data, in the same order. */
static uint8_t address_encoding(const struct cfi *cfi, const Dwarf_CIE *cie)
{
	const uint8_t *start = cie->augmentation_data;
	struct bytes data = { .at = start,
			      .end = start ? start + cie->augmentation_data_size : NULL };

	for (const char *letter = cie->augmentation; *letter && letter < cie->augmentation + 8;
	     letter++) {
		if (*letter == 'R')
			return bytes_unsigned(&data, 1);
		if (*letter == 'L')
			bytes_unsigned(&data, 1);
		if (*letter == 'P')
			bytes_unsigned(&data, size_of_pointer(cfi, bytes_unsigned(&data, 1)));
	}
	return DW_EH_PE_absptr;
}

static bool read_cie(const struct cfi *cfi, const struct cfi_section *section, Dwarf_Off offset,
		     Dwarf_CIE *cie)
{
	Dwarf_CFI_Entry entry;

	if (offset >= section->data->d_size ||
	    dwarf_next_cfi(cfi->identity, section->data, section->is_eh_frame, offset, &offset,
			   &entry) ||
	    !dwarf_cfi_cie_p(&entry))
		return false;
	*cie = entry.cie;
	return true;
}

/* The entry has its CIE already. */
static bool read_fde(const struct cfi *cfi, const struct cfi_section *section, const Dwarf_FDE *fde,
		     struct cfi_entry *entry)
{
	uint8_t encoding = address_encoding(cfi, &entry->cie), base = encoding & ~FORMAT_BITS;
	struct bytes bytes = { .at = fde->start, .end = fde->end };
	size_t size = size_of_pointer(cfi, encoding);

	entry->start = encoding & DW_EH_PE_signed ? (uint64_t)bytes_signed(&bytes, size) :
						    bytes_unsigned(&bytes, size);
	if (base == DW_EH_PE_pcrel)
		entry->start += section->address + (fde->start - (uint8_t *)section->data->d_buf);
	entry->size = bytes_unsigned(&bytes, size);
	if (*entry->cie.augmentation == 'z')
		bytes_block(&bytes);
	entry->instructions = bytes;
	/* A linker moves the FDEs of code that it has discarded to 0. */
	return !bytes.has_failed && size > 1 && (!base || base == DW_EH_PE_pcrel) && entry->start &&
	       entry->size && entry->size <= UINT32_MAX &&
	       entry->start + entry->size > entry->start;
}

static void index_section(struct cfi *cfi, unsigned int which)
{
	const struct cfi_section *section = &cfi->sections[which];
	Dwarf_Off next, cie_offset = -1;
	bool has_cie = false;
	struct cfi_entry entry;
	Dwarf_CFI_Entry raw;

	for (Dwarf_Off offset = 0; offset < section->data->d_size; offset = next) {
		next = offset;
		if (dwarf_next_cfi(cfi->identity, section->data, section->is_eh_frame, offset,
				   &next, &raw)) {
			if (next <= offset)
				return;
			continue;
		}
		if (dwarf_cfi_cie_p(&raw))
			continue;
		if (raw.fde.CIE_pointer != cie_offset)
			has_cie = read_cie(cfi, section, raw.fde.CIE_pointer, &entry.cie);
		cie_offset = raw.fde.CIE_pointer;
		if (has_cie && read_fde(cfi, section, &raw.fde, &entry))
			vec_push(&cfi->fdes,
				 (struct fde){ entry.start, entry.size, offset, which });
	}
}

static Elf_Data *unpacked_data(Elf_Scn *section, const GElf_Shdr *header)
{
	GElf_Chdr packed;
	Elf_Data *data;

	if (!section || header->sh_size > LARGEST_SECTION)
		return NULL;
	if (header->sh_flags & SHF_COMPRESSED &&
	    (!gelf_getchdr(section, &packed) || packed.ch_size > LARGEST_SECTION ||
	     elf_compress(section, 0, 0) < 0))
		return NULL;
	data = elf_getdata(section, NULL);
	return data && data->d_buf ? data : NULL;
}

void cfi_read(struct cfi *cfi, const struct debug_file *file, bool is_go)
{
	/* Go's own .debug_frame knows nothing of its changes of stack. */
	static const char *const names[] = { ".debug_frame", ".eh_frame" };
	GElf_Shdr header;

	cfi->identity = file->header.e_ident;
	for (unsigned int i = is_go; i < ARRAY_SIZE(names); i++) {
		Elf_Data *data = WITH_MEMORY(
			unpacked_data(debug_file_section(file, names[i], &header), &header));

		if (!data)
			continue;
		cfi->sections[i] = (struct cfi_section){ data, header.sh_addr, .is_eh_frame = i };
		index_section(cfi, i);
	}
	vec_sort_by(&cfi->fdes, start);
}

size_t cfi_count_below(const struct cfi *cfi, uint64_t address)
{
	return vec_count_up_to(&cfi->fdes, start, address);
}

const struct fde *cfi_find(const struct cfi *cfi, uint64_t address)
{
	size_t count = cfi_count_below(cfi, address);
	const struct fde *fde = count ? &cfi->fdes.at[count - 1] : NULL;

	return fde && address - fde->start < fde->size ? fde : NULL;
}

bool cfi_entry(const struct cfi *cfi, const struct fde *fde, struct cfi_entry *entry)
{
	const struct cfi_section *section = &cfi->sections[fde->section];
	Dwarf_CFI_Entry raw;
	Dwarf_Off next;

	return !dwarf_next_cfi(cfi->identity, section->data, section->is_eh_frame, fde->offset,
			       &next, &raw) &&
	       read_cie(cfi, section, raw.fde.CIE_pointer, &entry->cie) &&
	       read_fde(cfi, section, &raw.fde, entry);
}
