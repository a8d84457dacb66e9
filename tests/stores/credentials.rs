//! Where S3's keys come from, and where they never go. Every job here has a loopback endpoint.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::proxy::{Action, Proxy};
use crate::stores::{KEY_ID, SECRET, Store};
use crate::support::{Program, has_tool};

fn without_keys(program: Program) -> Program {
    program.env("AWS_ACCESS_KEY_ID", "").env("AWS_SECRET_ACCESS_KEY", "")
}

/// A metadata service that gives the server's keys. It passes nothing on.
fn metadata_service(store: &Store) -> Proxy {
    Proxy::new(store, |request| {
        let keys = format!(
            r#"{{"AccessKeyId": "{KEY_ID}", "SecretAccessKey": "{SECRET}", "Token": "role-token",
                "Expiration": "2999-01-01T00:00:00Z"}}"#
        );
        match request.target.rsplit('/').next().unwrap() {
            "token" => Action::Answer(200, "session".into()),
            "" => Action::Answer(200, "role".into()),
            _ => Action::Answer(200, keys),
        }
    })
}

#[test]
fn without_keys_a_job_fails_at_once_and_says_where_it_looked() {
    let Some(store) = Store::s3() else { return };
    let (proxy, metadata) = (Proxy::new(&store, |_| Action::Pass), metadata_service(&store));
    let run = |line| {
        let job = without_keys(proxy.bykey(&store, line)).env("AWS_EC2_METADATA_DISABLED", "");
        job.env("AWS_EC2_METADATA_SERVICE_ENDPOINT", &metadata.url)
            .env("AWS_METADATA_ENDPOINT", &metadata.url)
    };
    let places =
        ["AWS_ACCESS_KEY_ID", ".aws/credentials", ".aws/config", "\"default\"", "--s3-auth"];
    run("cat @in").fails(1, &places);
    run("cat - -o @out").fails(1, &places);
    run("cat @in").env("AWS_ACCESS_KEY_ID", KEY_ID).fails(1, &["set both"]);
    assert!(proxy.take_requests().is_empty() && metadata.take_requests().is_empty());
}

#[test]
fn a_profile_gives_keys_and_settings_that_the_variables_lack() {
    let Some(store) = Store::s3() else { return };
    store.write("in", "a\n");
    let keys = format!("aws_access_key_id = {KEY_ID}\naws_secret_access_key={SECRET}");
    let wrong = "aws_access_key_id = wrong\naws_secret_access_key = wrong";
    store
        .scratch
        .write(".aws/credentials", format!("[default]\n{keys}\n# [x]\n[wrong]\n{wrong}\n"));
    let work = format!("[profile work]\ns3 =\n  region = nested\nregion = eu-west-1\n{keys}");
    store.scratch.write(".aws/config", format!("{work}\n[profile sso]\nsso_session = x\n"));
    let proxy = Proxy::new(&store, |_| Action::Pass);
    let job = |profile| proxy.bykey(&store, "cat @in").env("AWS_PROFILE", profile);
    assert_eq!(without_keys(job("")).ok(), "a\n");
    assert_eq!(job("wrong").ok(), "a\n");
    without_keys(job("wrong")).fails(1, &["403"]);
    job("absent").fails(1, &["AWS_PROFILE", "\"absent\"", ".aws/config"]);
    without_keys(job("sso")).fails(1, &["export-credentials"]);
    proxy.take_requests();
    assert_eq!(without_keys(job("work")).ok(), "a\n");
    assert!(proxy.take_requests()[0].header("authorization").unwrap().contains("/eu-west-1/"));
}

#[test]
fn a_profile_may_name_a_server_for_s3_alone() {
    let Some(store) = Store::s3() else { return };
    store.write("in", "a\n");
    // A job that misses the setting for S3 still stays on loopback.
    let for_all = "endpoint_url = http://127.0.0.1:1";
    let for_s3 = format!("s3 =\n  endpoint_url = http://{}\nsts =\n  {for_all}", store.address());
    let config = format!(
        "[services own]\n{for_s3}\n[profile a]\n{for_all}\nservices = own\n[profile b]\n{for_all}\n{for_s3}\n\
         [profile c]\n{for_all}\n"
    );
    store.scratch.write(".aws/config", config);
    let job =
        |profile| store.bykey("cat @in").env("AWS_PROFILE", profile).env("AWS_ENDPOINT_URL", "");
    assert_eq!([job("a").ok(), job("b").ok()], ["a\n"; 2]);
    assert_eq!(job("c").env("AWS_ENDPOINT", format!("http://{}", store.address())).ok(), "a\n");
}

#[test]
fn a_launcher_touches_no_keys_for_a_job_that_uses_no_bucket() {
    let Some(store) = Store::hdfs() else { return };
    store.write("in", "b\na\n");
    // Whoever opens this file waits for ever.
    store.scratch.shell("mkfifo keys").ok();
    let job = store.bykey(&format!("sort @in -o @out --parts 3 {}", crate::hosts(&store)));
    job.env("AWS_SHARED_CREDENTIALS_FILE", "keys").ok();
    assert_eq!(store.parts("out").concat(), b"a\nb\n");
}

/// A bucket whose every key holds `a`, whoever asks.
fn open_bucket(store: &Store) -> Proxy {
    Proxy::new(store, |request| match request.method == "HEAD" {
        true => Action::Answer(200, "a\n".into()),
        false if request.range().is_some() => Action::Object("a\n"),
        false => crate::proxy::error(403, "AccessDenied"),
    })
}

#[test]
fn s3_auth_instance_asks_the_metadata_service_and_none_signs_nothing() {
    let Some(store) = Store::s3() else { return };
    let (bucket, metadata) = (open_bucket(&store), metadata_service(&store));
    let job = |auth, metadata: &Proxy| {
        let job = bucket.bykey(&store, &format!("cat @in --s3-auth {auth}"));
        job.env("AWS_EC2_METADATA_SERVICE_ENDPOINT", &metadata.url)
            .env("AWS_ACCESS_KEY_ID", "unused")
    };
    assert_eq!(job("none", &metadata).ok(), "a\n");
    assert!(bucket.take_requests().iter().all(|request| request.header("authorization").is_none()));
    assert!(metadata.take_requests().is_empty());

    assert_eq!(job("instance", &metadata).ok(), "a\n");
    assert_eq!(metadata.take_requests().len(), 3);
    for request in bucket.take_requests() {
        assert!(request.header("authorization").unwrap().contains(KEY_ID), "{request:?}");
        assert_eq!(request.header("x-amz-security-token"), Some("role-token"));
    }
    let no_role = Proxy::new(&store, |_| Action::Answer(404, String::new()));
    job("instance", &no_role).env("AWS_MAX_ATTEMPTS", "1").fails(1, &["metadata service", "404"]);
}

#[test]
fn secrets_appear_in_no_message_plan_or_statistics() {
    let Some(store) = Store::s3() else { return };
    store.write("in", "a\n");
    let echo = Proxy::new(&store, |request| {
        let repeated = format!("<CanonicalRequest>{}</CanonicalRequest>", request.headers);
        let body =
            format!("<Code>InvalidToken</Code><Message>my-token of {KEY_ID}</Message>{repeated}");
        Action::Answer(400, format!("<Error>{body}</Error>"))
    });
    let with_user = format!("http://{KEY_ID}:{SECRET}@127.0.0.1:1");
    let texts = [
        echo.bykey(&store, "cat @in")
            .env("AWS_SESSION_TOKEN", "my-token")
            .fails(1, &["InvalidToken"]),
        store
            .bykey("cat @in")
            .env("AWS_SECRET_ACCESS_KEY", format!("{SECRET}2"))
            .fails(1, &["403"]),
        store.bykey("cat @in").env("AWS_ENDPOINT_URL", with_user).fails(1, &["AWS_ENDPOINT_URL"]),
        store
            .bykey("cat")
            .arg(format!("s3://{KEY_ID}:{SECRET}/2@test/in"))
            .fails(2, &["holds keys"]),
        store
            .bykey("cat")
            .arg(format!("s3://{KEY_ID}:2/{SECRET}@test/in"))
            .fails(2, &["holds keys"]),
        store.bykey("sort @in -o @out --explain").ok(),
        store.bykey("sort @in -o @out --stats @stats").ok() + &store.text("stats"),
    ];
    for text in texts {
        assert!([KEY_ID, SECRET, "my-token"].iter().all(|secret| !text.contains(secret)), "{text}");
    }
}

/// Passes TLS connections on to the address `argv[1]`, until its standard input ends.
const TLS_FRONT: &str = r#"
import socket, ssl, sys, threading
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("server.pem", "server.key")
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
def serve(client):
    with tls.wrap_socket(client, server_side=True) as client, socket.create_connection(sys.argv[1].split(":")) as server:
        server.sendall(client.recv(65536).replace(b"\r\n", b"\r\nConnection: close\r\n", 1))
        while answer := server.recv(65536):
            client.sendall(answer)
def accept():
    while True:
        threading.Thread(target=serve, args=listener.accept()[:1], daemon=True).start()
threading.Thread(target=accept, daemon=True).start()
sys.stdin.read()
"#;

#[test]
fn https_is_verified() {
    let Some(store) = Store::s3().filter(|_| has_tool("openssl")) else { return };
    store.write("in", "a\n");
    let new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    let script = format!(
        "{new} -subj /CN=issuer -keyout issuer.key -out issuer.pem 2>&1 &&
         {new} -subj /CN=server -keyout server.key -out server.pem -CA issuer.pem -CAkey issuer.key \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE 2>&1"
    );
    store.scratch.shell(&script).ok();
    let mut front = Command::new("python3");
    front.args(["-c", TLS_FRONT, store.address()]).current_dir(store.scratch.root());
    let mut front =
        front.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let port = BufReader::new(front.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let job =
        || store.bykey("cat @in").env("AWS_ENDPOINT_URL", format!("https://127.0.0.1:{port}"));
    let words = [&store.url("in"), "cannot be verified", "AWS_CA_BUNDLE"];
    job().env("AWS_ALLOW_INVALID_CERTIFICATES", "true").fails(1, &words);
    assert_eq!(job().env("AWS_CA_BUNDLE", "issuer.pem").ok(), "a\n");
    front.wait().unwrap();
}
