//! What is left in the table and the files.

use std::sync::Mutex;

use consort_domain::error::internal;
use consort_knowledge::Upload;
use consort_migrations::{Migration, Target, apply};
use consort_store::Format;

use super::rig::{Rig, started};
use super::services::mortal;
use crate::kit::*;

#[tokio::test(start_paused = true)]
async fn what_is_deleted_leaves_nothing_even_while_calls_fail() {
    for seed in 0..4 {
        let rig = Rig::new(seed).await;
        rig.doubles.script(
            Who::Orchestrator,
            [delegate(json!([{"id": "a", "agent": "rag", "input": "bird"}]))],
        );
        rig.doubles.script(Who::Rag, [say(&"Of the zanzibar bird [1]. ".repeat(3_000))]);
        let caller = rig.user().await;
        let document = rig.upload(&caller, "The zanzibar bird is grey.").await;
        rig.quiet().await;
        let image = rig
            .app
            .uploads
            .add_image(
                &caller.owner,
                Upload::Inline { filename: "zanzibar.png".into(), bytes: png(8, 8).into() },
            )
            .await
            .unwrap();
        let chat = rig.conversation(&caller).await;
        rig.ended(
            &rig.admit(
                &caller,
                &chat,
                json!({"text": "zanzibar?", "attachments": [image.id], "requestId": "r"}),
            )
            .await
            .unwrap(),
        )
        .await;
        rig.quiet().await;

        rig.services.record().rate = 0.1;
        while rig.store.find_conversation(&chat).await.unwrap().is_some()
            || rig.store.find_document(&document).await.unwrap().is_some()
        {
            mortal(async {
                tokio::join!(
                    rig.app.conversations.delete_conversation(&chat, "t"),
                    rig.app.documents.delete_document(&document, "t")
                )
            })
            .await;
        }
        rig.quiet().await;
        assert_eq!(rig.services.record().files.keys().collect::<Vec<_>>(), Vec::<&String>::new());
        assert_lacks(&json!(rig.items()).to_string(), "zanzibar");
        let kinds = rig.kinds();
        assert!(
            !kinds.keys().any(|kind| kind.starts_with("CHAT") || kind.starts_with("CHORES")),
            "{kinds:?}"
        );
        assert_eq!(kinds["EMBEDDINGS"], 1, "only the query's vector stays cached");
    }
}

#[tokio::test(start_paused = true)]
async fn a_deleted_pair_and_replaced_messages_leave_nothing() {
    let rig = Rig::new(1).await;
    rig.doubles
        .script(Who::Orchestrator, [say("First."), say(&"zanzibar ".repeat(9_000)), say("Last.")]);
    let caller = rig.user().await;
    let (chat, mut logs) = (rig.conversation(&caller).await, Vec::new());
    for question in ["One", "zanzibar", "Three"] {
        logs.push(
            rig.ended(&rig.admit(&caller, &chat, json!({"text": question})).await.unwrap()).await,
        );
    }
    rig.app.conversations.delete_pair(&chat, started(&logs[1]).0, "t").await.unwrap();
    rig.quiet().await;
    assert_lacks(&json!(rig.items()).to_string(), "zanzibar");
    assert_eq!((rig.services.record().files.len(), rig.kinds()["CHAT RUN"]), (0, 2));

    rig.app.conversations.import(&chat, Vec::new(), "t").await.unwrap();
    rig.quiet().await;
    assert!(!rig.kinds().keys().any(|kind| kind.starts_with("CHAT")), "{:?}", rig.kinds());
}

#[tokio::test(start_paused = true)]
async fn a_migration_carries_on_from_where_it_stopped() {
    static CURSORS: Mutex<Vec<Option<String>>> = Mutex::new(Vec::new());
    let second: Migration = |_, cursor| {
        let mut cursors = CURSORS.lock().unwrap();
        cursors.push(cursor);
        let outcome = match cursors.len() {
            1 => Ok(Some("half".to_owned())),
            2 => Err(internal!("stopped")),
            _ => Ok(None),
        };
        Box::pin(async { outcome })
    };
    let rig = Rig::new(1).await;
    let (target, newer) = (
        Target { store: &rig.store, index: None, vectors: None },
        [consort_migrations::ALL, &[second]].concat(),
    );

    assert!(apply(&target, &newer).await.is_err());
    assert_has(
        &apply(&target, consort_migrations::ALL).await.unwrap_err().to_string(),
        "from a newer Consort",
    );
    apply(&target, &newer).await.unwrap();
    apply(&target, &newer).await.unwrap();
    assert_eq!(*CURSORS.lock().unwrap(), [None, Some("half".to_owned()), Some("half".to_owned())]);
    assert_eq!(
        rig.store.format().await.unwrap(),
        Format { version: newer.len() as u32, cursor: None }
    );
}

#[tokio::test(start_paused = true)]
async fn a_document_deleted_at_any_point_of_its_ingestion_leaves_nothing() {
    let rig = Rig::new(1).await;
    let caller = rig.user().await;
    for wait in (0..200).step_by(8) {
        let document = rig.upload(&caller, &format!("The zanzibar bird, seen {wait} times.")).await;
        tokio::time::sleep(std::time::Duration::from_millis(wait)).await;
        rig.app.documents.delete_document(&document, "t").await.unwrap();
    }
    rig.quiet().await;
    assert!(
        !rig.doubles.embedded().is_empty() && rig.doubles.embedded().len() < 25,
        "the deletions should fall on both sides of embedding"
    );
    assert_eq!(rig.services.record().files.keys().collect::<Vec<_>>(), Vec::<&String>::new());
    let kinds = rig.kinds();
    assert!(
        ["EMBEDDINGS", "LIBRARY DOC", "LIBRARY DIGEST", "LIBRARY LEASE", "CHORES"]
            .iter()
            .all(|kind| !kinds.contains_key(*kind)),
        "{kinds:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn an_ingestion_step_that_keeps_failing_becomes_a_dead_letter_and_fails_its_document() {
    let rig = Rig::new(1).await;
    let document = rig.upload(&rig.user().await, "The heron is grey.").await;
    rig.services.record().files.remove(&document.original());
    rig.quiet().await;
    let letters = rig
        .store
        .dead_letters(&consort_store::Paging { limit: 9, cursor: None })
        .await
        .unwrap()
        .items;
    assert_eq!(
        letters.iter().map(|letter| (&*letter.queue, letter.attempts)).collect::<Vec<_>>(),
        [("ingest", 5)]
    );
    assert_has(&rig.store.document(&document).await.unwrap().error.unwrap(), "Upload it again");
    assert!(!rig.kinds().contains_key("LIBRARY LEASE"));
}
