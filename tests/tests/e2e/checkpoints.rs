//! Checkpoints that chain and carry timestamps, with `openssl ts` on both sides.

use base64::prelude::{BASE64_STANDARD, Engine};
use quittance_lab::{Authority, Sandbox};
use quittance_ledger::{PrivateKey, Time};
use serde_json::Value;

use crate::forger::*;
use crate::world::*;

const P256: &str = "ec -pkeyopt ec_paramgen_curve:P-256";

fn ledger(key: &str) -> (Sandbox, Authority) {
    let sandbox = signed(sandbox(&[&command("test", "true", "")]));
    sandbox.write("policy.yaml", &format!("{KEYS}timestamps: tsa/root.pem"));
    sandbox.quittance("run --id r").exits(0);
    let authority = Authority::start(&sandbox, "tsa", key);
    (sandbox, authority)
}

fn checkpoint(sandbox: &Sandbox, authority: &Authority, flags: &str) {
    sandbox
        .quittance(&format!("checkpoint --key auditor.pem --timestamp {} {flags}", authority.url))
        .exits(0);
}

fn envelope(sandbox: &Sandbox, path: &str) -> Value {
    serde_json::from_str(&sandbox.read(path)).unwrap()
}

fn decoded(field: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(field.as_str().unwrap()).unwrap()
}

#[test]
fn openssl_verifies_the_timestamp_as_the_manual_says_and_so_does_audit() {
    each_at_once(["rsa:2048", P256, "ec -pkeyopt ec_paramgen_curve:P-384"], |key| {
        let (sandbox, authority) = ledger(key);
        sandbox.add_tools("ssh");
        checkpoint(&sandbox, &authority, "-o december.json");
        sandbox.shell("cp tsa/root.pem tsa-root.pem").exits(0);
        sandbox
            .shell(&manual_script("docs/auditing.md", "openssl ts"))
            .exits(0)
            .says("Verification: OK");
        assert_eq!(findings(&sandbox, "--checkpoint december.json"), [""; 0]);
        verify(&sandbox, "--checkpoint december.json").exits(0).says("timestamp by CN=tsa-signer");
    });
}

#[test]
fn a_checkpoint_that_is_held_back_breaks_the_chain() {
    let (sandbox, authority) = ledger(P256);
    for flags in ["-o 1.json", "--after 1.json -o 2.json", "--after 2.json -o 3.json"] {
        checkpoint(&sandbox, &authority, flags);
        sandbox.quittance("run").exits(0);
    }
    // Windows PowerShell saves what a program prints like this.
    let units = "\u{feff}"
        .encode_utf16()
        .chain(sandbox.read("2.json").replace('\n', "\r\n").encode_utf16().collect::<Vec<_>>());
    sandbox.write_bytes("2.json", Vec::from_iter(units.flat_map(u16::to_le_bytes)));
    let all = "--checkpoint 3.json --checkpoint 1.json --checkpoint 2.json";
    verify(&sandbox, all).exits(0).never_says("other than");
    assert_eq!(findings(&sandbox, all), [""; 0]);
    audit(&sandbox, "--checkpoint 1.json --checkpoint 3.json")
        .exits(7)
        .says("3.json comes after a checkpoint other than 1.json");
    sandbox.quittance("checkpoint --after 3.json -o 3.json").exits(2).says("choose another name");
}

#[test]
fn with_the_checkpoints_key_nobody_can_backdate_one() {
    let (sandbox, authority) = ledger(P256);
    checkpoint(&sandbox, &authority, "-o honest.json");
    let mut forged = envelope(&sandbox, "honest.json");
    let mut payload: Value = serde_json::from_slice(&decoded(&forged["payload"])).unwrap();
    payload["time"] = Time(Time::now().0 - 200 * DAY).to_string().into();
    let (kind, payload) = (forged["payloadType"].as_str().unwrap().to_owned(), payload.to_string());
    let key = PrivateKey::read(&sandbox.path("auditor.pem")).unwrap();
    let signature = key
        .sign_bytes(format!("DSSEv1 {} {kind} {} {payload}", kind.len(), payload.len()).as_bytes());
    forged["payload"] = BASE64_STANDARD.encode(payload).into();
    forged["signatures"][0]["sig"] = BASE64_STANDARD.encode(signature).into();
    sandbox.write_bytes("signature", signature);
    let with = |timestamp: Option<Vec<u8>>| {
        let mut forged = forged.clone();
        forged["timestamp"] = timestamp.map(|it| BASE64_STANDARD.encode(it)).into();
        sandbox.write_bytes("forged.json", forged.to_string());
        audit(&sandbox, "--checkpoint forged.json")
    };
    let stamped_by = |folder: &str| {
        let script = format!(
            "cd {folder} && openssl ts -query -data ../signature -cert -out query && openssl ts -reply -config tsa.cnf -queryfile query -out reply"
        );
        sandbox.shell(&script).exits(0);
        std::fs::read(sandbox.path(&format!("{folder}/reply"))).unwrap()
    };
    with(Some(decoded(&forged["timestamp"]))).exits(4).says("a timestamp of something else");
    with(None).exits(7).says("has no timestamp");
    let mut reply = stamped_by("tsa");
    with(Some(reply.clone())).exits(7).says("and its timestamp says");
    verify(&sandbox, "--checkpoint forged.json").exits(4).says("and its timestamp says");
    let today = day(0).replace('-', "");
    let year = reply.windows(8).position(|it| it == today.as_bytes()).unwrap();
    reply[year + 2] -= 1;
    with(Some(reply)).exits(4).says("its content is not what was signed");
    Authority::start(&sandbox, "own", P256);
    with(Some(stamped_by("own"))).exits(7).says("not the policy's authority");
}

#[test]
fn a_run_that_is_dated_before_a_timestamp_that_lacks_it_does_not_verify() {
    let (sandbox, authority) = ledger(P256);
    checkpoint(&sandbox, &authority, "-o one.json");
    sandbox.quittance("run --id late").exits(0);
    verify(&sandbox, "--checkpoint one.json").exits(0);
    forge(&sandbox, "late", &["ci"], backdate(200, true));
    verify(&sandbox, "--checkpoint one.json").exits(4).says("run late: event 1 is dated");
}

#[test]
fn without_a_timestamp_no_checkpoint_is_written() {
    let (sandbox, Authority { url }) = ledger(P256);
    let flags = format!("checkpoint -o one.json --timestamp {url}");
    sandbox.shell(&format!("quittance-audit {flags}")).exits(2).says("no network access");
    sandbox.write(
        "tsa/tsa.cnf",
        &sandbox.read("tsa/tsa.cnf").replace("digests = sha256", "digests = sha512"),
    );
    sandbox.quittance(&flags).exits(2).says("the authority refused");
    sandbox
        .quittance(&format!("checkpoint -o one.json --timestamp {}", sandbox.proxy.cluster_url))
        .exits(2)
        .says("no timestamp");
    assert!(!sandbox.path("one.json").exists());
}

#[test]
fn no_more_than_16_mib_of_an_envelope_is_read() {
    let (sandbox, authority) = ledger(P256);
    checkpoint(&sandbox, &authority, "-o one.json");
    let after = |blanks: usize| {
        sandbox.write_bytes("padded.json", " ".repeat(blanks) + &sandbox.read("one.json"));
        verify(&sandbox, "--checkpoint padded.json")
    };
    after(15 << 20).exits(0);
    after(16 << 20).exits(4).says("not a DSSE envelope");
}

#[test]
fn a_timestamp_with_pss_padding_verifies() {
    let (sandbox, authority) = ledger("rsa:2048");
    // The certificate must be valid by the time of the timestamp.
    let certify = "cd tsa && openssl req -x509 -config /dev/null -key signer.key -subj /CN=pss -CA root.pem -CAkey root.key -out pss.pem \
        -addext extendedKeyUsage=critical,timeStamping -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:digest";
    sandbox.shell(certify).exits(0);
    checkpoint(&sandbox, &authority, "-o one.json");
    let mut signed = envelope(&sandbox, "one.json");
    sandbox.write_bytes("tsa/reply", decoded(&signed["timestamp"]));
    // `openssl ts` has no PSS, so its statement is signed again, under a certificate that has PSS too.
    let script = "cd tsa && openssl ts -reply -in reply -token_out -out token
        openssl cms -verify -noverify -inform der -in token -binary -out info
        openssl cms -sign -binary -nodetach -in info -econtent_type id-smime-ct-TSTInfo -signer pss.pem -inkey signer.key \
            -keyopt rsa_padding_mode:pss -outform der -out token";
    sandbox
        .shell(&format!("set -e; {script}; openssl ts -reply -in token -token_in -out reply"))
        .exits(0);
    signed["timestamp"] =
        BASE64_STANDARD.encode(std::fs::read(sandbox.path("tsa/reply")).unwrap()).into();
    sandbox.write_bytes("one.json", signed.to_string());
    assert_eq!(findings(&sandbox, "--checkpoint one.json"), [""; 0]);
    assert_eq!(
        audit(&sandbox, "--checkpoint one.json --json").json()["checkpoints"][0]["authority"],
        "CN=pss"
    );
}
