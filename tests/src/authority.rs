//! A timestamp authority on loopback, whose every answer comes from `openssl ts`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use crate::Sandbox;

/// Real authorities give fractions of a second, and send the certificates above their own.
const SETTINGS: &str = "
[tsa]
default_tsa = lab
[lab]
serial = serial
signer_cert = signer.pem
signer_key = signer.key
certs = chain.pem
signer_digest = sha384
default_policy = 1.2.3.4.1
digests = sha256
clock_precision_digits = 3
ess_cert_id_alg = sha256
";

pub struct Authority {
    pub url: String,
}

impl Authority {
    /// Makes `FOLDER/root.pem`, an intermediate and a signer, all with keys as `openssl req
    /// -newkey` takes `key`. It serves until the test process ends.
    pub fn start(sandbox: &Sandbox, folder: &str, key: &str) -> Self {
        sandbox.write(&format!("{folder}/tsa.cnf"), SETTINGS);
        let issue = |name: &str, more: &str| {
            format!(
                "openssl req -x509 -config /dev/null -newkey {key} -nodes -subj /CN={folder}-{name} -keyout {name}.key -out {name}.pem {more}"
            )
        };
        let is_ca = "-addext basicConstraints=critical,CA:true";
        let script = [
            format!("cd {folder} && echo 01 > serial"),
            issue("root", is_ca),
            issue("middle", &format!("-CA root.pem -CAkey root.key {is_ca}")),
            issue(
                "signer",
                "-CA middle.pem -CAkey middle.key -addext extendedKeyUsage=critical,timeStamping",
            ),
            "cat signer.pem middle.pem > chain.pem".into(),
        ];
        sandbox.shell(&script.join(" && ")).exits(0);
        let mut openssl = sandbox.command("openssl");
        openssl.current_dir(sandbox.path(folder));
        openssl.args(["ts", "-reply", "-config", "tsa.cnf", "-queryfile", "query"]);
        let listener = TcpListener::bind("127.0.0.1:0").expect("there is a free port");
        let url = format!("http://{}", listener.local_addr().expect("it is bound"));
        std::thread::spawn(move || {
            listener.incoming().flatten().for_each(|client| _ = answer(client, &mut openssl))
        });
        Self { url }
    }
}

fn answer(mut client: TcpStream, openssl: &mut Command) -> Option<()> {
    let mut request = BufReader::new(&client);
    let head = Vec::from_iter(
        request.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()),
    );
    head.iter().find(|line| *line == "content-type: application/timestamp-query")?;
    let mut query =
        vec![0; head.iter().find_map(|it| it.strip_prefix("content-length: ")?.parse().ok())?];
    request.read_exact(&mut query).ok()?;
    std::fs::write(openssl.get_current_dir()?.join("query"), query).ok()?;
    let reply = openssl.output().ok()?.stdout;
    let head =
        format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", reply.len());
    client.write_all(&[head.as_bytes(), &reply].concat()).ok()
}
