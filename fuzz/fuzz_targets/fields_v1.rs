#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| deconflict::fuzzing::fields_v1(input));
