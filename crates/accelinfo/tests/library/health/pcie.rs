use testkit::Machine;

use super::health;
use crate::support::*;

const SLOT: &str = "/sys/devices/pci0/0000:00:01.1";
const CARD_EDGE: &str = "0000:01:00.0";
const CHIP: &str = "0000:01:00.0/0000:02:00.0/0000:03:00.0";

/// A busy Radeon behind its own two bridges. The slot is x16 at generation 4, and the card could do 5.
fn radeon(changes: &str) -> Machine {
    let link = |width, speed, max_speed| {
        format!(
            "current_link_width = {width}\n max_link_width = 16\n \
             current_link_speed = {speed} GT/s PCIe\n max_link_speed = {max_speed} GT/s PCIe"
        )
    };
    let machine = Machine::empty();
    machine.add(&format!(
        "[{SLOT}]\n vendor = 0x1022\n {}
         [{SLOT}/{CARD_EDGE}]\n vendor = 0x1002\n 0000:02:00.0/vendor = 0x1002\n {}
         [{SLOT}/{CHIP}]\n uevent = DRIVER=amdgpu\\nPCI_CLASS=30000\\nPCI_ID=1002:744C\n gpu_busy_percent = 99\n {}
         [/sys/bus/pci/devices]\n 0000:03:00.0 -> ../../../devices/pci0/0000:00:01.1/{CHIP}
         [{SLOT}]\n {changes}",
        link(16, "16.0", "16.0"),
        link(16, "16.0", "32.0"),
        link(1, "2.5", "32.0"),
    ));
    machine
}

#[test]
fn the_link_is_read_at_the_cards_edge_and_held_against_its_slot() {
    let half = format!("{CARD_EDGE}/current_link_width = 8");
    let slow = format!("{CARD_EDGE}/current_link_speed = 2.5 GT/s PCIe");
    let idle = format!("{CHIP}/gpu_busy_percent = 2");
    let may_narrow =
        format!("{CHIP}/pp_dpm_pcie = 0: 2.5GT/s, x8 310Mhz *\\n1: 16.0GT/s, x16 619Mhz");
    let errors = |file: &str, lines: &str| format!("{CHIP}/aer_dev_{file} = {lines}");
    let cases = [
        (String::new(), "ok"),
        (half.clone(), "degraded pcie_narrow"),
        (format!("{half}\n max_link_width = 8"), "ok"),
        (format!("{half}\n vendor = 0x1b36"), "ok"),
        (format!("{half}\n{idle}"), "degraded pcie_narrow"),
        (format!("{half}\n{idle}\n{may_narrow}"), "ok"),
        (format!("{half}\n{may_narrow}"), "degraded pcie_narrow"),
        (slow.clone(), "degraded pcie_slow"),
        (format!("{slow}\n{idle}"), "ok"),
        (format!("{slow}\n max_link_speed = Unknown"), "ok"),
        (
            errors("correctable", "BadTLP 900\\nTOTAL_ERR_COR 900"),
            "ok",
        ),
        (
            errors("nonfatal", "CmpltTO 1\\nTOTAL_ERR_NONFATAL 1"),
            "degraded pcie_errors",
        ),
        (
            errors("fatal", "DLP 2\\nTOTAL_ERR_FATAL 1"),
            "degraded pcie_errors",
        ),
        (
            format!("{half}\n{CHIP}/power/runtime_status = suspended"),
            "-",
        ),
    ];
    for (changes, expected) in cases {
        assert_eq!(
            health(&snapshot(&radeon(&changes)), "amd:0"),
            expected,
            "{changes}"
        );
    }
}

#[test]
fn corrected_errors_matter_only_while_they_pour_in() {
    let machine = radeon("");
    let (clock, probe) = Clock::install(builder(&machine));
    let monitor = probe.monitor();
    for (count, expected) in [
        (900, "ok"),
        (903, "ok"),
        (2000, "degraded pcie_errors"),
        (2000, "ok"),
    ] {
        machine.write(
            format!("{SLOT}/{CHIP}/aer_dev_correctable"),
            format!("TOTAL_ERR_COR {count}\n"),
        );
        clock.advance(60);
        assert_eq!(health(&monitor.snapshot(), "amd:0"), expected, "{count}");
    }
}
