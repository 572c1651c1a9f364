//! A stand-in for CUDA's driver library and for HIP, for the tests of `doctor --runtime`.
//!
//! Each plays the JSON in its variable, `FAKE_CUDA` or `FAKE_HIP`:
//!
//! | key | meaning |
//! |---|---|
//! | `error` | the code that its start returns |
//! | `mishap` | what its start does first: `crash`, `exit`, `hang`, `chatter` or `flood` |
//! | `devices` | each with a `name`, a `bus_id` and a `uuid` as the vendor's tools write it. A missing key is "not supported" |

#![cfg(unix)]
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_uint};
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{env, process, ptr, thread};

use serde_json::Value;

const SUCCESS: c_int = 0;
const NOT_INITIALIZED: c_int = 3;
const NOT_SUPPORTED: c_int = 801;

/// Handles differ from ordinals, so that a mix-up shows.
const FIRST_HANDLE: c_int = 100;

static HAS_STARTED: AtomicBool = AtomicBool::new(false);

fn scenario(variable: &str) -> Value {
    serde_json::from_str(&env::var(variable).unwrap_or_default()).unwrap_or_default()
}

fn start(scenario: &Value) -> c_int {
    let mut stdout = io::stdout();
    match scenario["mishap"].as_str() {
        Some("crash") => process::abort(),
        Some("exit") => process::exit(0),
        Some("hang") => loop {
            thread::park();
        },
        Some("chatter") => {
            let _ = stdout.write_all(b"{\"noise\n\xff\x1b[2J and no newline");
            let _ = stdout.flush();
        }
        Some("flood") => while stdout.write_all(&[b'x'; 4096]).is_ok() {},
        _ => {}
    }
    scenario["error"].as_i64().unwrap_or(0) as c_int
}

fn fact(variable: &str, handle: c_int, key: &str) -> Option<String> {
    let position = usize::try_from(handle - FIRST_HANDLE).ok()?;
    Some(
        scenario(variable)["devices"][position][key]
            .as_str()?
            .to_owned(),
    )
}

/// # Safety
///
/// `out` must have `room` bytes.
unsafe fn give(bytes: Option<Vec<u8>>, out: *mut c_char, room: c_int) -> c_int {
    let Some(mut bytes) = bytes else {
        return NOT_SUPPORTED;
    };
    bytes.resize(room as usize, 0);
    // SAFETY: the caller vouches for the room.
    unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), out.cast(), bytes.len()) };
    SUCCESS
}

fn cuda_uuid(text: String) -> Vec<u8> {
    let digits = text["GPU-".len()..].replace('-', "");
    let number = u128::from_str_radix(&digits, 16).expect("a UUID");
    number.to_be_bytes().to_vec()
}

fn hip_uuid(text: String) -> Vec<u8> {
    text.as_bytes()["GPU-".len()..].to_vec()
}

macro_rules! runtime {
    ($variable:literal, $uuid_bytes:ident: $init:ident, $count:ident, $get:ident, $name:ident, $bus_id:ident, $uuid:ident) => {
        #[unsafe(no_mangle)]
        extern "C" fn $init(_flags: c_uint) -> c_int {
            let code = start(&scenario($variable));
            HAS_STARTED.store(code == SUCCESS, SeqCst);
            code
        }

        #[unsafe(no_mangle)]
        extern "C" fn $count(count: &mut c_int) -> c_int {
            if !HAS_STARTED.load(SeqCst) {
                return NOT_INITIALIZED;
            }
            *count = scenario($variable)["devices"]
                .as_array()
                .map_or(0, Vec::len) as c_int;
            SUCCESS
        }

        #[unsafe(no_mangle)]
        extern "C" fn $get(handle: &mut c_int, ordinal: c_int) -> c_int {
            *handle = FIRST_HANDLE + ordinal;
            SUCCESS
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(out: *mut c_char, room: c_int, handle: c_int) -> c_int {
            // SAFETY: the caller says how much room there is.
            unsafe { give(fact($variable, handle, "name").map(Vec::from), out, room) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $bus_id(out: *mut c_char, room: c_int, handle: c_int) -> c_int {
            // SAFETY: the caller says how much room there is.
            unsafe { give(fact($variable, handle, "bus_id").map(Vec::from), out, room) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $uuid(out: *mut c_char, handle: c_int) -> c_int {
            // SAFETY: a UUID has 16 bytes.
            unsafe { give(fact($variable, handle, "uuid").map($uuid_bytes), out, 16) }
        }
    };
}

runtime!("FAKE_CUDA", cuda_uuid: cuInit, cuDeviceGetCount, cuDeviceGet, cuDeviceGetName, cuDeviceGetPCIBusId, cuDeviceGetUuid_v2);
runtime!("FAKE_HIP", hip_uuid: hipInit, hipGetDeviceCount, hipDeviceGet, hipDeviceGetName, hipDeviceGetPCIBusId, hipDeviceGetUuid);
