//! Webhooks and the notify command.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use ratchet_testkit::wait_until;
use serde_json::{Value, json};

use super::Served;
use crate::work::Fixture;

const BACKLOG: &str = "- [ ] A\n  - id: a\n  - check: `false`\n";

/// A webhook that answers with each of `statuses` in turn, and passes on the bodies.
fn webhook(statuses: &'static [u16]) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (bodies, received)) =
        (format!("http://{}/secret-path", listener.local_addr().unwrap()), channel());
    std::thread::spawn(move || {
        for (status, stream) in statuses.iter().zip(listener.incoming()) {
            let mut stream = BufReader::new(stream.unwrap());
            let head: Vec<_> =
                stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            let mut body = String::new();
            stream.by_ref().take(length.parse().unwrap()).read_to_string(&mut body).unwrap();
            bodies.send(body).unwrap();
            write!(stream.get_mut(), "HTTP/1.1 {status} X\r\nretry-after: 0\r\nconnection: close\r\n\r\n")
                .unwrap();
        }
    });
    (address, received)
}

fn bodies_for(format: &str, statuses: &'static [u16]) -> (Fixture, Vec<String>) {
    let (address, received) = webhook(statuses);
    let notify = format!("[notify]\nwebhook = '{address}'\nformat = '{format}'\non = ['parked']");
    let project = Fixture::with_settings(BACKLOG, "echo 'May I ping <!channel> *now*?'", "", &notify);
    project.work(&["--max-attempts", "1"]).expect(1);
    (project, received.try_iter().collect())
}

#[test]
fn each_service_gets_its_shape_and_only_text() {
    let json_for = |format| serde_json::from_str::<Value>(&bodies_for(format, &[200]).1[0]).unwrap();
    assert!(json_for("slack")["text"].as_str().unwrap().ends_with("ping &lt;!channel&gt; *now*?"));
    let discord = json_for("discord");
    assert!(discord["content"].as_str().unwrap().ends_with(r"ping \<!channel\> \*now\*?"));
    assert_eq!(discord["allowed_mentions"], json!({"parse": []}));
    assert_eq!(
        bodies_for("ntfy", &[429, 200]).1,
        ["ratchet in project: a: parked: the agent asks: May I ping <!channel> *now*?"; 2]
    );
}

#[test]
fn a_failed_delivery_is_journalled_without_the_address() {
    let log = bodies_for("json", &[404]).0.ratchet(&["log"]).expect(0).says("was not delivered").stdout;
    assert!(!log.contains("secret-path"));
}

#[test]
fn a_command_hears_each_notice_once() {
    let notify = "[notify]\ncommand = 'echo $RATCHET_NOTICE >> $NOTES/heard'";
    let project = Fixture::with_settings(BACKLOG, "true", "", notify);
    project.work(&["--max-iterations", "1"]).expect(3);
    project.work(&[]).expect(1);
    assert_eq!(project.read(project.agent.notes.join("heard")), "budget\nparked\nfinished\n");
}

#[test]
fn doctor_finds_an_address_in_the_place_of_a_name_and_does_not_repeat_it() {
    let notify = "[notify]\nwebhook_env = 'http://127.0.0.1/secret-path'";
    let project = Fixture::with_settings(BACKLOG, "true", "", notify);
    let ran = project.ratchet(&["doctor"]).expect(2).says("`notify.webhook_env` is not the name");
    assert!(!ran.to_string().contains("secret-path"));
}

#[test]
fn a_store_that_refuses_writes_is_named_and_nothing_is_sent_twice() {
    let notify = "[notify]\ncommand = 'echo $RATCHET_NOTICE >> $NOTES/heard'";
    let project = Fixture::with_settings(BACKLOG, "true", "", notify);
    project.work(&["--max-iterations", "1"]).expect(3);
    let refuse = "UPDATE state SET value = '0' WHERE key = 'notify.cursor';
        CREATE TRIGGER full BEFORE INSERT ON state BEGIN SELECT raise(FAIL, 'no room'); END";
    let store = rusqlite::Connection::open(project.root.join(".git/ratchet/ratchet.db")).unwrap();
    store.execute_batch(refuse).unwrap();
    let printed = project.scratch().join("printed");
    let _served = Served::start_printing_to(&project, "serve", File::create(&printed).unwrap().into());
    wait_until("the failure is printed", || project.read(&printed).contains("the store failed: no room"));

    let later = "INSERT INTO journal SELECT NULL, at, source, kind, subject, 'parked', text, data FROM journal LIMIT 1";
    store.execute_batch(later).unwrap();
    let heard = || project.read(project.agent.notes.join("heard"));
    wait_until("the later notice is heard", || heard().contains("parked"));
    assert_eq!(heard(), "budget\nbudget\nparked\n");
}
