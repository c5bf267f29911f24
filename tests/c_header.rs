//! Checks that `include/partita.h` equals the output of cbindgen for the C bindings.
//!
//! If `PARTITA_WRITE_HEADER` is set, the header is regenerated first.

use std::{env, fs};

const HEADER_PATH: &str = "include/partita.h";

fn generate_header() -> String {
    let mut config = cbindgen::Config::from_file("src/bindings/c/cbindgen.toml").unwrap();
    let version = env!("CARGO_PKG_VERSION");
    config.after_includes = Some(format!("\n#define PARTITA_VERSION \"{version}\""));
    let builder = cbindgen::Builder::new().with_config(config).with_src("src/bindings/c/mod.rs");
    let mut header = Vec::new();
    builder.generate().unwrap().write(&mut header);
    String::from_utf8(header).unwrap()
}

#[test]
fn header_matches_bindings() {
    let expected = generate_header();
    if env::var_os("PARTITA_WRITE_HEADER").is_some() {
        fs::write(HEADER_PATH, &expected).unwrap();
    }
    let actual = fs::read_to_string(HEADER_PATH).unwrap();
    assert!(actual.lines().eq(expected.lines()), "{HEADER_PATH} is stale: run `make c-header`");
}
