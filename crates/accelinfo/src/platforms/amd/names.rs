//! Marketing names.

use crate::platforms::common::pci::Function;
use crate::system::Pass;
use crate::text::hex;

struct LibdrmIds(String);

/// The name from the board's EEPROM, or from the table that ROCm itself uses.
pub(super) fn marketing_name(pass: &Pass, function: &Function) -> Option<String> {
    pass.files
        .line(function.dir.join("product_name"))
        .or_else(|| {
            let wanted = (
                function.device_id?.into(),
                function.id(&pass.files, "revision")?.into(),
            );
            let ids = pass.once(|| {
                LibdrmIds(
                    pass.files
                        .text("/usr/share/libdrm/amdgpu.ids")
                        .unwrap_or_default(),
                )
            });
            ids.0.lines().find_map(|line| {
                let mut cells = line.splitn(3, ',');
                let found: (u64, u64) = (hex(cells.next()?)?, hex(cells.next()?)?);
                cells
                    .next()
                    .map(str::trim)
                    .filter(|name| found == wanted && !name.is_empty())
                    .map(str::to_owned)
            })
        })
}
