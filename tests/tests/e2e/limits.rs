//! Input past a limit is refused before anything is changed, and before it takes the memory.

use crate::world::*;

#[test]
fn input_past_the_limits_is_refused_within_200_mb() {
    let bomb = (1..12).fold("a0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned(), |text, level| {
        format!("{text}a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(","))
    });
    let cases = [
        (bomb, "limit"),
        (format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(1000)), "limit"),
        ("[".repeat(3_000_000), "limit"),
        (format!("[{}]", "{a: b},".repeat(2_000_000)), "limit"),
        ("#".repeat(17 << 20), "16 MiB"),
        (
            "{apiVersion: v1, kind: Pod, metadata: {name: a}}\n---\n".repeat(20_001),
            "more than 20000 objects",
        ),
    ];
    let sandbox = sandbox(&[CONFIG]);
    for (manifest, finding) in cases {
        sandbox.write_bytes("config.yaml", manifest);
        sandbox
            .shell("ulimit -d 200000; quittance plan --offline")
            .exits(2)
            .says("config.yaml")
            .says(finding);
    }
    let steps: String = (0..1001).map(|index| command(&format!("s{index}"), "true", "")).collect();
    write_run_file(&sandbox, "quittance.yaml", "", &[&steps]);
    sandbox.quittance("plan --offline").exits(2).says("at most 1000 steps");
}

#[test]
fn plan_and_run_both_refuse_what_only_grows_too_large_when_it_is_filled_in() {
    let large = |kilobytes: usize| format!("vars: {{v: {}}}", "x".repeat(kilobytes * 1000));
    let many = "${{ vars.v }}".repeat(15_000);
    let with_env = |id: usize, text: &str| {
        format!("\n  - {{id: s{id}, command: {{run: 'true', env: {{A: '{text}'}}}}}}")
    };
    let spread: String = (0..900).map(|id| with_env(id, &"${{ vars.v }}".repeat(15))).collect();
    let cases = [
        (large(200), with_env(0, &many), "over a limit"),
        (large(200), spread, "over a limit"),
        (large(200), JOB.into(), "over a limit"),
        (large(500), CONFIG.into(), "the variable v has 500000 bytes"),
        (
            large(100),
            "\n  - {id: a, queue: {table: t, key: {id: '${{ vars.v }}'}}}".into(),
            "64 KiB",
        ),
    ];
    let sandbox = sandbox(&[]);
    let manifest = format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, data: {{a: '{many}'}}}}"
    );
    sandbox.write("job.yaml", &manifest);
    for (settings, steps, finding) in cases {
        write_run_file(&sandbox, "quittance.yaml", &settings, &[&steps]);
        for command in ["plan", "plan --offline", "run"] {
            sandbox
                .shell(&format!("ulimit -v 1000000; quittance {command}"))
                .exits(2)
                .says(finding);
        }
    }
    assert_eq!(sandbox.proxy.changes(), [""; 0]);
    assert!(!sandbox.path(".quittance").exists());
}
