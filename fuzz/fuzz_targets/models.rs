//! GGUF, safetensors and configs.

#![no_main]

libfuzzer_sys::fuzz_target!(|_bytes: &[u8]| {
    #[cfg(fuzzing)]
    accelinfo::fuzzing::parse_as_model(_bytes);
});
