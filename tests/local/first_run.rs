//! `cargo run` with no key and no account.

use reqwest::Method;

use crate::kit::*;

const OFFLINE: [(&str, &str); 3] =
    [("CONSORT_MODEL", ""), ("CONSORT_EMBEDDING_MODEL", ""), ("CONSORT_ADMIN_TOKEN", "")];
const NOTES: &str =
    "# Boiler\n\nThe boiler is serviced every October.\n\n# Garden\n\nThe gate code is 4471.\n";

#[tokio::test]
async fn a_guest_gets_a_quoted_cited_answer_and_it_is_all_there_after_a_restart() {
    let mut world = World::local(&OFFLINE).await;
    let user = world.guest().await;
    let conversation = user.conversation().await;
    let document =
        user.send_file("/api/documents", "notes.md", NOTES).await.ok()["document"].take();
    let turn = conversation.ask("When is the boiler serviced?").await;
    assert_eq!(
        turn.answer()["content"],
        "From **notes.md, Boiler** [1]:\n\n> # Boiler\n>\n> The boiler is serviced every October."
    );
    assert_eq!(turn.answer()["sources"][0]["documentId"], document["id"]);
    assert!(conversation.ask("Who won the cup?").await.text().starts_with("I found nothing"));
    // The model could not be downloaded, which costs only the vectors.
    assert_has(text(&user.ingested(&document).await["warning"]), "keyword only");

    let before = conversation.messages().await;
    world.kill("").await;
    assert_eq!(conversation.messages().await, before);
    assert_has(&conversation.ask("What is the gate code?").await.text(), "4471");
    // The host had keys for every provider in its environment.
    assert_eq!((world.doubles.callers(), world.doubles.embedded()), (vec![], vec![]));
    assert_eq!(
        user.get("/api/me").await.ok()["usage"],
        json!({"tokensToday": 0, "dailyBudget": 100_000, "costTodayUsd": 0.0, "dailyCostUsd": 5.0})
    );
}

#[tokio::test]
async fn it_says_that_no_model_is_connected_and_how_to_connect_one() {
    let world = World::local(&OFFLINE).await;
    let user = world.guest().await;
    for path in ["/api", "/api/health"] {
        let said = user.get(path).await;
        assert_eq!(said.ok()["offline"], true);
        assert_has(&said.text(), "set CONSORT_MODEL");
    }
    assert_has(&user.ask("Hello!").await.text(), "No language model is connected");
    world.doubles.page("Otters", "Otters hold hands while they sleep.");
    assert_has(
        &user.ask("Why do otters hold hands?").await.text(),
        "> Otters hold hands while they sleep.",
    );
}

#[tokio::test]
async fn a_session_is_refreshed_and_ended() {
    let world = World::local(&[]).await;
    let user = world.guest().await;
    let session = user.post("/api/session", json!({})).await.ok();
    assert_eq!((text(&session["kind"]), &session["expiresIn"]), ("guest", &json!(30 * 86_400)));
    assert_eq!(session["userId"], user.get("/api/me").await.ok()["userId"]);
    user.delete("/api/session").await.ok();
    user.post("/api/session", json!({})).await.refused(401);
}

#[tokio::test]
async fn tokens_are_in_no_log_and_no_table_and_the_trace_id_is_on_every_hop() {
    let world = World::local(&[("CONSORT_ADMIN_TOKEN", ""), ("CONSORT_LOG", "trace")]).await;
    let (local, data) =
        world.local.as_ref().map(|local| (local, local.folder.path().join("data"))).unwrap();
    let admin =
        User::new(&world.url, std::fs::read_to_string(data.join("admin-token")).unwrap().trim());
    let key =
        User::new(&world.url, text(&admin.post("/api/admin/keys", json!({})).await.ok()["apiKey"]));
    world
        .doubles
        .script(Who::Orchestrator, [delegate(json!([{"id": "a", "agent": "code", "input": "x"}]))]);
    world.doubles.script(Who::Code, [say("Done.")]);
    let user = world.guest().await;
    let trace = user.ask("Go").await.0[0]["traceId"].take();

    let log = local.log();
    let stored = ["table.sqlite", "table.sqlite-wal"]
        .map(|name| String::from_utf8_lossy(&std::fs::read(data.join(name)).unwrap()).into_owned())
        .concat();
    assert!(
        [admin, key, user]
            .iter()
            .all(|user| !log.contains(&user.token) && !stored.contains(&user.token))
    );
    let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let hops: Vec<String> = lines
        .filter(|line| line["span"]["trace_id"] == trace)
        .map(|line| text(&line["message"]).to_owned())
        .collect();
    let count = |message: &str| hops.iter().filter(|hop| *hop == message).count();
    assert_eq!(["run admitted", "job started", "run ended"].map(count), [1, 2, 1], "{hops:?}");
}

#[tokio::test]
async fn other_sites_pages_are_refused_unless_listed() {
    let world = World::local(&[("CONSORT_ALLOWED_ORIGINS", "https://tools.example")]).await;
    let start = |header, value: &str| {
        Response::of(
            User::new(&world.url, "").request(Method::POST, "/api/session").header(header, value),
        )
    };
    start("origin", "https://other.example").await.refused(403);
    start("host", "rebound.example:8787").await.refused(403);
    start("origin", &world.url).await.ok();
    assert_eq!(
        start("origin", "https://tools.example").await.header("access-control-allow-origin"),
        "https://tools.example"
    );
}

#[tokio::test]
async fn a_signed_address_serves_only_what_it_was_made_for() {
    let world = World::local(&[]).await;
    let user = world.user().await;
    assert_eq!(user.presign("a.txt", 4, b"12345".into()).await.1.status, 400);
    let form = user.post("/api/uploads", json!({"filename": "a", "size": 1})).await.ok();
    for grant in [text(&form["url"]).split_once("?grant=").unwrap().1, "e30.e30", ""] {
        user.get(&format!("/files?grant={grant}")).await.refused(403);
    }
}

#[tokio::test]
async fn a_guest_never_sees_the_teams_library() {
    let world = World::local(&[("CONSORT_MODEL", "offline"), ("CONSORT_WEB_SEARCH", "off")]).await;
    let shared =
        crate::scenarios::library::file(&world.admin, ("scope", "team"), "notes.md", NOTES)
            .await
            .ok()["document"]
            .take();
    world.admin.ingested(&shared).await;
    assert_has(&world.user().await.ask("What is the gate code?").await.text(), "4471");
    let guest = world.guest().await;
    assert_lacks(&guest.ask("What is the gate code?").await.text(), "4471");
    assert_eq!(
        (
            guest.search("gate", "hybrid").await,
            guest.get("/api/documents").await.ok()["documents"].take()
        ),
        (json!([]), json!([]))
    );
    guest.get(&format!("/api/documents/{}/text", text(&shared["id"]))).await.refused(404);
}
