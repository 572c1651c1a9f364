//! Saved output of `list --json` and `status --json`. Keys from newer releases are ignored.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use super::Rig;
use crate::model::{DeviceStatus, Report, Survey};
use crate::text::excerpt;

pub(super) fn parse(document: Value) -> Result<Rig, String> {
    if document["schema"] != Survey::SCHEMA {
        return Err(format!(
            "its schema is {}, and this release reads schema {}",
            excerpt(&document["schema"].to_string()),
            Survey::SCHEMA
        ));
    }
    if document.get("nodes").is_some() {
        return Err("it describes a cluster; give one node's \"snapshot\"".to_owned());
    }
    let report = Report::<Value>::deserialize(document).map_err(|cause| cause.to_string())?;
    let mut statuses: Vec<DeviceStatus> = Vec::new();
    let mut ids = BTreeSet::new();
    for (position, mut value) in report.devices.into_iter().enumerate() {
        // A saved list has no states.
        let state = if value["accessible"] == false {
            "unavailable"
        } else {
            "active"
        };
        value
            .as_object_mut()
            .map(|device| device.entry("state").or_insert(state.into()));
        let status = DeviceStatus::deserialize(value)
            .map_err(|cause| format!("devices[{position}]: {cause}"))?;
        let device = &status.device;
        if device.id.vendor != device.vendor || !ids.insert(device.id) {
            return Err(format!(
                "devices[{position}]: the id {} is repeated, or is not of its vendor",
                device.id
            ));
        }
        statuses.push(status);
    }
    let parents: BTreeSet<_> = statuses
        .iter()
        .filter_map(|status| status.device.parent)
        .collect();
    for device in statuses.iter_mut().map(|status| &mut status.device) {
        device.partitioned |= parents.contains(&device.id);
    }
    // Visibility is worked out afresh.
    let notes = report
        .notes
        .into_iter()
        .filter(|note| !note.kind.is_about_visibility())
        .collect();
    Ok(Rig {
        host: report.host,
        notes,
        members: statuses.into_iter().map(Into::into).collect(),
    })
}
