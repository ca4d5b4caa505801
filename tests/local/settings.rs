//! Variables, and what the host says when it cannot start.

use consort::local::database::Database;
use consort_store::{Key, Write};

use crate::kit::*;
use crate::scenarios::providers::streams_and_delegates;

async fn refusal(command: &mut tokio::process::Command) -> String {
    let ended = patiently("the host to give up", command.output()).await.unwrap();
    assert!(!ended.status.success());
    String::from_utf8(ended.stderr).unwrap()
}

#[tokio::test]
async fn openrouter_and_ollama_stream_too() {
    let world = World::local(&[]).await;
    for provider in ["openrouter", "ollama"] {
        streams_and_delegates(&world, provider).await;
    }
}

#[tokio::test]
async fn variables_choose_the_fallback_the_embeddings_and_the_search() {
    let settings = [
        ("CONSORT_MODEL", "anthropic:first"),
        ("CONSORT_FALLBACK_MODELS", "ollama:llama3.2:3b, bedrock"),
        ("CONSORT_EMBEDDING_MODEL", "openai"),
        ("CONSORT_WEB_SEARCH", "tavily"),
        ("TAVILY_API_KEY", "test-key"),
    ];
    let world = World::local(&settings).await;
    world.doubles.page("Otters", "Otters hold hands.");
    world.doubles.script(
        Who::Orchestrator,
        [
            refuse(404, "No such model."),
            delegate(json!([{"id": "a", "agent": "research", "input": "otters ".repeat(100)}])),
        ],
    );
    world.doubles.script(Who::Research, [say("They do [1].")]);
    let user = world.user().await;
    assert_eq!(user.ask("Otters?").await.answer()["sources"][0]["passage"], "Otters hold hands.");
    assert_eq!(world.doubles.calls(Who::Orchestrator)[1].prompt.model, "llama3.2:3b");

    user.upload("a.md", "# One\n\nSee a doctor.\n\n# Two\n\nHire a car.").await;
    assert_eq!(user.search("physician", "vector").await[0]["location"]["heading"], "One");
}

#[tokio::test]
async fn invite_only_takes_no_guests() {
    let world = World::local(&[("CONSORT_ACCESS", "invite")]).await;
    assert_has(
        text(&User::new(&world.url, "").post("/api/session", json!({})).await.refused(403)["fix"]),
        "admin",
    );
}

#[tokio::test]
async fn a_host_that_cannot_work_says_why_and_does_not_start() {
    let mut world = World::local(&[]).await;
    let local = world.local.as_mut().unwrap();
    assert_has(&refusal(&mut local.command("0")).await, "another Consort is using");
    local.stop().await;
    for (name, value, cause) in [
        ("CONSORT_MODEL", "claude", "one of bedrock, anthropic"),
        ("CONSORT_EMBEDDING_MODEL", "magic", "CONSORT_EMBEDDING_MODEL"),
        ("CONSORT_WEB_SEARCH", "tavily", "TAVILY_API_KEY"),
        ("CONSORT_ACCESS", "open", "CONSORT_ACCESS"),
    ] {
        assert_has(&refusal(local.command("0").env(name, value)).await, cause);
    }
    let keyless = [("OPENAI_API_KEY", ""), ("OPENAI_BASE_URL", "")];
    assert_has(
        &refusal(local.command("0").args(["--model", "openai"]).envs(keyless)).await,
        "Set OPENAI_API_KEY",
    );

    let table = Database::open(&local.folder.path().join("data/table.sqlite")).unwrap().table();
    table
        .apply(Write::put(Key::new("SYSTEM", "FORMAT"), &json!({"version": 99})).unwrap())
        .await
        .unwrap();
    assert_has(&refusal(&mut local.command("0")).await, "format 99, from a newer Consort");
}
