//! Any bytes as an audio file: refused, or read at the length that was promised.
//!
//! Run it with no ffmpeg on the `PATH`, or most of the time goes into starting that.

#![no_main]

use std::{env, fs, process};

use unmix::audio::Reader;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = env::temp_dir().join(format!("unmix-fuzz-{}", process::id()));
    fs::write(&path, bytes).unwrap();
    if let Ok(mut reader) = Reader::open(&path) {
        let mut length = 0;
        while length < reader.length() {
            let block = reader.read(4096).unwrap();
            assert!(block.nrows() == reader.channels() && block.ncols() > 0);
            length += block.ncols();
        }
        assert_eq!(length, reader.length());
    }
    fs::remove_file(&path).unwrap();
});
