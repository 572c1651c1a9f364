//! Marketing names.

use crate::platforms::common::pci::Function;
use crate::system::Pass;
use crate::text::hex;

const LIBDRM_IDS: &str = "/usr/share/libdrm/amdgpu.ids";

struct LibdrmIds(String);

/// The name from the board's EEPROM, or from the table that ROCm itself uses.
pub(super) fn marketing_name(pass: &Pass, function: &Function) -> Option<String> {
    let files = &pass.files;
    if let Some(name) = files.line(function.dir.join("product_name")) {
        return Some(name);
    }
    let device_id = function.device_id?;
    let revision = function.id(files, "revision")?;
    let ids = pass.once(|| LibdrmIds(files.text(LIBDRM_IDS).unwrap_or_default()));
    for line in ids.0.lines() {
        let cells: Vec<&str> = line.splitn(3, ',').map(str::trim).collect();
        if let [listed_id, listed_revision, name] = cells[..]
            && hex(listed_id) == Some(device_id.into())
            && hex(listed_revision) == Some(revision.into())
            && !name.is_empty()
        {
            return Some(name.to_owned());
        }
    }
    None
}
