# Captures on every host at once, and merges the captures into one report by host. Then it asks
# each host `ktally why`, and names those whose answers differ.
#
#   make static
#   ansible-playbook -i INVENTORY examples/ansible/capture.yml -e ktally_seconds=30
#
# It needs ansible-core here, and Python and sudo there, and removes what it put on each host. A
# host that fails is named under left_out, and the others carry on; Ansible's status is then not 0.
# Captures start --forks hosts at a time, so raise that for a large fleet. The key host is what
# `uname -n` says, so hosts of one name share their rows.
#
# Variables, for -e or the inventory. Their defaults stand below.
#   ktally_seconds        how long to capture
#   ktally_by             the keys, the same for all hosts
#   ktally_arguments      more arguments, such as "-e page-faults --comm nginx"
#   ktally_why_arguments  what to ask about, such as "--comm nginx -d 20"
#   ktally_binary         what to copy; set it for each architecture's group
#   ktally_local_binary   what merges the captures
#   ktally_remote_folder  where to work on the host; it must not be mounted noexec
#   ktally_results        the folder for the results
#
# Results:
#   fleet.txt, fleet.html, fleet.ktally  the hottest rows, a flame graph and the capture, by host
#   why.txt, why.md                      the hosts that differ, and the finding that sets each apart
#   hosts/NAME.ktally, why/NAME.ktally   each host's own capture, and its answer
- name: Ask a fleet where its kernel time goes
  hosts: all
  become: true
  gather_facts: false

  vars:
    built: "{{ playbook_dir }}/../../build/static/ktally"
    binary: "{{ ktally_binary | default(built) }}"
    seconds: "{{ ktally_seconds | default(10) | int }}"
    by: "{{ ktally_by | default('execname,stack') }}"
    # An event that every host has, so that all land in one table.
    arguments: "{{ ktally_arguments | default('-e cpu-clock') }}"
    why_arguments: "{{ ktally_why_arguments | default('') }}"
    local_binary: "{{ ktally_local_binary | default(built) | expanduser | realpath }}"
    # On a sick host, ktally may be slow to start and to finish.
    deadline: "{{ seconds | int + 60 }}"

  tasks:
    - name: Choose the folder for the results
      run_once: true
      ansible.builtin.set_fact:
        results: "{{ ktally_results | default(now(utc=true, fmt='ktally-%Y%m%dT%H%M%SZ')) | expanduser | realpath }}"

    - name: Make a private folder on the host
      ansible.builtin.tempfile:
        path: "{{ ktally_remote_folder | default('/var/tmp') }}"
        prefix: ktally-
        state: directory
      register: folder

    - name: Capture
      block:
        - name: Copy ktally
          ansible.builtin.copy:
            src: "{{ binary }}"
            dest: "{{ folder.path }}/ktally"
            mode: "0700"

        # In the background, or no more than --forks hosts would capture at a time.
        - name: Start the capture
          ansible.builtin.command:
            cmd: ./ktally -d {{ seconds }} --by {{ by | quote }} -o capture.ktally {{ arguments }}
            chdir: "{{ folder.path }}"
          async: "{{ deadline }}"
          poll: 0
          register: job
          vars:
            ansible_async_dir: "{{ folder.path }}"

        - name: Wait for it
          ansible.builtin.async_status:
            jid: "{{ job.ansible_job_id }}"
          register: capture
          until: capture.finished
          retries: "{{ deadline }}"
          delay: 1
          vars:
            ansible_async_dir: "{{ folder.path }}"

        - name: Fetch it
          ansible.builtin.fetch:
            src: "{{ folder.path }}/capture.ktally"
            dest: "{{ results }}/hosts/{{ inventory_hostname }}.ktally"
            flat: true

        # A host that cannot answer still has its capture.
        - name: Ask why
          ignore_errors: true
          vars:
            ansible_async_dir: "{{ folder.path }}"
          block:
            - name: Start to watch
              ansible.builtin.command:
                cmd: ./ktally why -o why.ktally {{ why_arguments }}
                chdir: "{{ folder.path }}"
              async: "{{ deadline }}"
              poll: 0
              register: why_job

            - name: Wait for the answer
              ansible.builtin.async_status:
                jid: "{{ why_job.ansible_job_id }}"
              register: why
              until: why.finished
              retries: "{{ deadline }}"
              delay: 1

            - name: Fetch its capture
              ansible.builtin.fetch:
                src: "{{ folder.path }}/why.ktally"
                dest: "{{ results }}/why/{{ inventory_hostname }}.ktally"
                flat: true
              register: fetched

            - name: Note that the host has answered
              when: fetched is success
              ansible.builtin.set_fact:
                why_capture: why/{{ inventory_hostname }}.ktally

      always:
        - name: Leave nothing on the host
          ansible.builtin.file:
            path: "{{ folder.path }}"
            state: absent

    # Only this run's captures: the folder may hold an older one from a host that has now failed.
    - name: Merge the captures
      run_once: true
      delegate_to: localhost
      become: false
      vars:
        ansible_become: false
        captures: "{{ ansible_play_hosts | map('regex_replace', '^(.+)$', 'hosts/\\1.ktally') | list }}"
        merge:
          - "{{ local_binary }}"
          - report
          - --sum
          - --by=host,{{ by }}
          - --output=fleet.ktally
          - --output=fleet.html
          - --output=fleet.txt
      ansible.builtin.command:
        argv: "{{ merge + captures }}"
        chdir: "{{ results }}"
      register: report

    - name: Compare the answers
      run_once: true
      delegate_to: localhost
      become: false
      vars:
        ansible_become: false
        captures: "{{ ansible_play_hosts | map('extract', hostvars) | selectattr('why_capture', 'defined') | map(attribute='why_capture') | list }}"
      when: captures | length > 0
      ansible.builtin.command:
        argv: "{{ [local_binary, 'why', '--output=-', '--output=why.txt', '--output=why.md'] + captures }}"
        chdir: "{{ results }}"
      register: answers

    - name: Say what came of it
      run_once: true
      ansible.builtin.debug:
        msg:
          results: "{{ results }}"
          summary: "{{ report.stderr_lines }}"
          why: "{{ answers.stdout_lines | default(['No host answered.']) }}"
          left_out: "{{ ansible_play_hosts_all | difference(ansible_play_hosts) }}"
