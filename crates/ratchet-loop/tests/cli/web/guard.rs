//! Safe by default.

use reqwest::Method;

use super::{Served, answer};
use crate::work::Fixture;

#[test]
fn no_other_page_can_drive_it() {
    let env = crate::env();
    let served = Served::start(&env, "serve");
    assert!(served.url.starts_with("http://127.0.0.1:"));
    let score = || served.request(Method::POST, "/api/scores").body(r#"{"value": 5}"#);
    for (name, value) in [
        ("Host", "rebound.example"),
        ("Origin", "https://other.example"),
        ("Origin", "null"),
        ("Origin", "http://127.0.0.1:1"),
        ("Sec-Fetch-Site", "cross-site"),
    ] {
        answer(score().header(name, value), 403);
    }
    answer(score().header("Origin", &served.url), 200);
    assert_eq!(served.get("/api/scores").as_array().unwrap().len(), 1);
}

#[test]
fn another_address_needs_a_token() {
    crate::env()
        .ratchet(&["serve", "--host", "0.0.0.0"])
        .expect(2)
        .says("needs a token")
        .says("RATCHET_TOKEN");
}

#[test]
fn a_token_is_asked_of_every_route_but_health() {
    const TOKEN: &str = "0123456789abcdef";
    let mut env = crate::env();
    env.set("RATCHET_TOKEN", TOKEN);
    let served = Served::start(&env, "serve");
    let status = || served.request(Method::GET, "/api/status");
    served.get("/health");
    answer(status(), 401);
    answer(status().bearer_auth(&TOKEN[1..]), 401);
    answer(status().bearer_auth(TOKEN).header("Host", "pi.example"), 200);
    let login = served.request(Method::GET, &format!("/?token={TOKEN}")).send().unwrap();
    answer(
        status().header("Cookie", login.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap()),
        200,
    );
}

#[test]
fn titles_and_output_stay_text_on_every_page() {
    let markup = "<img src=x onerror=alert(1)>";
    let backlog = format!("- [ ] Title {markup}\n  Body {markup}\n  - id: a\n  - check: `cat x; false`\n");
    let project = Fixture::new(&backlog, &format!("echo '{markup}' | tee x"));
    project.work(&["--max-attempts", "1"]).expect(1);
    let served = Served::start(&project, "serve");
    served.post("/lessons", &format!(r#"{{"issue": "{markup}", "fix": "{markup}"}}"#), 200);
    for path in ["/", "/work", "/work/tasks/a", "/work/attempts/1", "/learn"] {
        let page = served.page(path);
        assert!(page.contains("onerror=alert(1)") && !page.contains("<img src=x"), "{path}");
    }
}

#[test]
fn a_changed_line_that_looks_like_a_diffs_header_is_shown() {
    let project = Fixture::new("- [ ] Notes\n  - id: notes\n", "echo '++ b/c; run()' > notes.c");
    project.work(&[]).expect(1);
    let page = Served::start(&project, "serve").page("/work/tasks/notes");
    assert!(page.contains("+++ b/c; run()") && !page.contains("+++ b/notes.c"), "{page}");
}

#[test]
#[cfg(target_os = "linux")]
fn an_agent_cannot_approve() {
    let post = "import http.client, sys; c = http.client.HTTPConnection(sys.argv[1]); \
        c.request('POST', '/api/tasks/notes/approve'); print(c.getresponse().status)";
    let script = format!(
        r#"echo x > notes.txt; [ "$RATCHET_TASK_ID" = notes ] || python3 -c "{post}" "$(cat "$NOTES/address")" > "$NOTES/status""#
    );
    let project = Fixture::new("- [ ] Notes\n  - id: notes\n- [ ] More\n  - id: more\n", &script);
    let served = Served::start(&project, "serve");
    project.write(project.agent.notes.join("address"), served.url.trim_start_matches("http://"));
    project.work(&[]).expect(1);
    assert_eq!(
        (project.read(project.agent.notes.join("status")), project.landed().len()),
        ("403\n".to_owned(), 0)
    );
    assert_eq!(served.post("/api/tasks/notes/approve", "", 200)["ok"], true);
}
