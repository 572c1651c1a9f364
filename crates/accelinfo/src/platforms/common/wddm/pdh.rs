//! Windows's performance counters.

#![allow(unsafe_code)]

use log::debug;
use windows::Win32::System::Performance::{
    PDH_CSTATUS_NEW_DATA, PDH_CSTATUS_VALID_DATA, PDH_FMT_COUNTERVALUE_ITEM_W, PDH_FMT_DOUBLE,
    PDH_HCOUNTER, PDH_HQUERY, PDH_MORE_DATA, PdhAddEnglishCounterW, PdhCloseQuery,
    PdhCollectQueryData, PdhGetFormattedCounterArrayW, PdhOpenQueryW,
};
use windows::core::{PCWSTR, w};

use super::Counters;

const SUCCESS: u32 = 0;
const MOST_BYTES: u32 = 16 << 20;

/// In the order of the fields of `Counters`.
const PATHS: [PCWSTR; 5] = [
    w!(r"\GPU Adapter Memory(*)\Dedicated Usage"),
    w!(r"\GPU Adapter Memory(*)\Shared Usage"),
    w!(r"\GPU Process Memory(*)\Dedicated Usage"),
    w!(r"\GPU Process Memory(*)\Shared Usage"),
    w!(r"\GPU Engine(*)\Utilization Percentage"),
];

/// It is opened by its first collection.
#[derive(Default)]
pub(super) struct Query(Option<Open>);

struct Open {
    query: PDH_HQUERY,
    counters: [Result<PDH_HCOUNTER, u32>; 5],
}

// SAFETY: PDH's handles belong to the process, and `&mut` keeps two threads from using them at once.
unsafe impl Send for Open {}

impl Query {
    pub fn collect(&mut self) -> Result<Counters, String> {
        let described = |code| format!("PDH error {code:#x}");
        let open = match &mut self.0 {
            Some(open) => open,
            none => none.insert(Open::new().map_err(described)?),
        };
        open.counters[0].map_err(described)?;
        // SAFETY: the query is open.
        check("PdhCollectQueryData", unsafe {
            PdhCollectQueryData(open.query)
        })
        .map_err(described)?;
        let [
            adapter_dedicated,
            adapter_shared,
            process_dedicated,
            process_shared,
            engine_percent,
        ] = open.counters.map(|counter| values(counter.ok()?));
        Ok(Counters {
            adapter_dedicated,
            adapter_shared,
            process_dedicated,
            process_shared,
            engine_percent,
            is_first: false,
        })
    }
}

impl Open {
    fn new() -> Result<Self, u32> {
        let mut query = PDH_HQUERY::default();
        // SAFETY: no source means live data, and `query` is a live local.
        check("PdhOpenQueryW", unsafe {
            PdhOpenQueryW(PCWSTR::null(), 0, &mut query)
        })?;
        let add = |path| {
            let mut counter = PDH_HCOUNTER::default();
            // SAFETY: the query is open, and the path is a constant.
            check("PdhAddEnglishCounterW", unsafe {
                PdhAddEnglishCounterW(query, path, 0, &mut counter)
            })
            .map(|()| counter)
        };
        let counters = PATHS.map(add);
        Ok(Self { query, counters })
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        // SAFETY: neither the query nor its counters are used again.
        unsafe { PdhCloseQuery(self.query) };
    }
}

fn values(counter: PDH_HCOUNTER) -> Option<Vec<(String, f64)>> {
    let (mut bytes, mut count) = (0, 0);
    // SAFETY: with no buffer the call only gives the size.
    let status = unsafe {
        PdhGetFormattedCounterArrayW(counter, PDH_FMT_DOUBLE, &mut bytes, &mut count, None)
    };
    if status != PDH_MORE_DATA || bytes > MOST_BYTES {
        debug!("PdhGetFormattedCounterArrayW gave {status:#x} and a size of {bytes} bytes");
        return None;
    }
    // The names are stored after the items, in the same buffer.
    let length = (bytes as usize).div_ceil(size_of::<PDH_FMT_COUNTERVALUE_ITEM_W>());
    let mut items = vec![PDH_FMT_COUNTERVALUE_ITEM_W::default(); length];
    let buffer = Some(items.as_mut_ptr());
    // SAFETY: the buffer has at least `bytes` bytes.
    check("PdhGetFormattedCounterArrayW", unsafe {
        PdhGetFormattedCounterArrayW(counter, PDH_FMT_DOUBLE, &mut bytes, &mut count, buffer)
    })
    .ok()?;
    let mut values = Vec::new();
    for item in items.iter().take(count as usize) {
        if matches!(
            item.FmtValue.CStatus,
            PDH_CSTATUS_VALID_DATA | PDH_CSTATUS_NEW_DATA
        ) {
            // SAFETY: the name is a C string in the buffer, and a double was asked for.
            let (name, value) =
                unsafe { (item.szName.as_wide(), item.FmtValue.Anonymous.doubleValue) };
            values.push((String::from_utf16_lossy(name), value));
        }
    }
    Some(values)
}

fn check(function: &str, code: u32) -> Result<(), u32> {
    if code == SUCCESS {
        return Ok(());
    }
    debug!("{function} failed with {code:#x}");
    Err(code)
}
