//! `quittance`, with the row in `row.json` in place of a generated one.

fn main() -> std::process::ExitCode {
    let row = std::fs::read("row.json").expect("the test has written the row");
    quittance_catalog::substitute_generated_row(serde_json::from_slice(&row).expect("it is a row"));
    quittance::internal::main()
}
