use accelinfo::{ErrorKind, Host, Probe};
use testkit::Machine;

use crate::support::*;

fn host(description: &str) -> Host {
    let machine = Machine::of(&["host"]);
    snapshot(machine.add(description)).host
}

/// The limit and what is available, in MiB.
fn limits(description: &str) -> (Option<u64>, Option<u64>) {
    let host = host(description);
    assert_eq!(host.memory_total_bytes, Some(32 * GIB));
    (
        host.memory_limit_bytes.map(|bytes| bytes / MIB),
        host.memory_available_bytes.map(|bytes| bytes / MIB),
    )
}

#[test]
fn packages_are_distinct_ids() {
    assert_eq!(host("").cpu_packages, Some(2));
    let unknown: String = (0..3)
        .map(|cpu| format!("sys/devices/system/cpu/cpu{cpu}/topology/physical_package_id = -1\n"))
        .collect();
    assert_eq!(host(&unknown).cpu_packages, None);
    assert_eq!(
        host(&format!(
            "{unknown}proc/cpuinfo = physical id\\t: 3\\nphysical id\\t: 3"
        ))
        .cpu_packages,
        Some(1)
    );
}

#[test]
fn cgroup_v2_takes_the_tightest_parent_and_leaves_out_cache() {
    let tree = "proc/self/cgroup = 0::/job/step\n[/sys/fs/cgroup/job]\nstep/memory.max = max\nmemory.max = 4294967296\n";
    assert_eq!(
        limits(&format!(
            "{tree}memory.current = 3221225472\nmemory.stat = anon 1\\ninactive_file 1073741824"
        )),
        (Some(4096), Some(2048))
    );
    assert_eq!(
        limits(&format!("{tree}memory.current = 5000000000")),
        (Some(4096), Some(0))
    );
}

#[test]
fn cgroup_v1_owns_memory_on_a_hybrid_system_wherever_it_is_mounted() {
    let tree = "[/proc/self]\ncgroup = 0::/other\\n5:cpu,memory:/docker/abc\n\
        mountinfo = 1 1 0:1 / /sys/fs/cgroup rw - cgroup2 none rw\\n2 1 0:2 /docker/abc /cgroup/memory rw shared:1 - cgroup none rw,cpu,memory\n\
        [/cgroup/memory]\nmemory.limit_in_bytes = 9223372036854771712\nmemory.usage_in_bytes = 1073741824\n";
    assert_eq!(limits(tree), (None, Some(24576)));
    assert_eq!(
        limits(&format!(
            "{tree}memory.stat = hierarchical_memory_limit 2147483648\\ntotal_inactive_file 0"
        )),
        (Some(2048), Some(1024))
    );
}

#[test]
fn unified_memory_respects_the_cgroup() {
    let machine = Machine::of(&["host", "jetson-orin"]);
    machine.add("proc/self/cgroup = 0::/\nsys/fs/cgroup/memory.max = 2147483648\nsys/fs/cgroup/memory.current = 1073741824");
    let memory = builder(&machine)
        .build()
        .unwrap()
        .monitor()
        .memory(id("nvidia:0"))
        .unwrap();
    assert_eq!(
        (memory.used_bytes, memory.available_bytes),
        (Some(8 * GIB), Some(GIB))
    );
}

#[test]
fn this_machine_has_memory_and_an_empty_sysroot_has_none() {
    let memory = accelinfo::mem_info().unwrap();
    assert!(memory.available_bytes.unwrap() <= memory.total_bytes);
    assert_ne!(accelinfo::cpu_package_count(), Some(0));
    assert_eq!(snapshot(&Machine::empty()).host, Host::default());
    assert_eq!(
        Probe::builder()
            .sysroot("/no/such/folder")
            .build()
            .unwrap_err()
            .kind(),
        ErrorKind::InvalidInput
    );
}
