//! What is deleted leaves the data folder, and not only the table's rows.

use crate::kit::*;

/// How often `word` stands in the folder's files, and their size.
fn copies(world: &World, word: &str) -> (usize, usize) {
    let files = walkdir::WalkDir::new(world.local.as_ref().unwrap().data()).into_iter().flatten();
    let contents = files.map(|file| std::fs::read(file.path()).unwrap_or_default());
    contents.fold((0, 0), |(copies, size), bytes| {
        (copies + String::from_utf8_lossy(&bytes).matches(word).count(), size + bytes.len())
    })
}

async fn write_much(user: &User, word: &str) -> Conversation {
    let conversation = user.conversation().await;
    let message = json!({"role": "assistant", "content": format!("{word} ").repeat(500)});
    conversation.import(vec![message; 500].into()).await;
    conversation
}

#[tokio::test]
async fn a_deleted_conversation_pair_and_document_are_gone_from_every_file() {
    let world = World::local(&[]).await;
    world.doubles.script(Who::Orchestrator, [say("Yes."), say("Zanzibar.")]);
    let user = world.user().await;
    let (kept, deleted) = (user.conversation().await, write_much(&user, "Zanzibar").await);
    kept.ask("Keepsake?").await.answer();
    let pair = kept.ask("Zanzibar?").await.answer()["messageId"].clone();
    let document = user.upload("Zanzibar.txt", "Zanzibar.").await;
    assert_has(&user.get(&deleted.at("/api/export")).await.text(), "Zanzibar");
    let (_, full) = copies(&world, "Zanzibar");

    user.delete(&format!("/api/conversations/{}", deleted.id)).await.ok();
    user.delete(&kept.at(&format!("/api/messages/{}", text(&pair)))).await.ok();
    user.delete(&format!("/api/documents/{}", text(&document["id"]))).await.ok();
    eventually("the last copy to go", async || {
        Some(copies(&world, "Zanzibar")).filter(|(copies, size)| *copies == 0 && *size < full / 4)
    })
    .await;
    assert_eq!(each(&kept.messages().await, "content"), json!(["Keepsake?", "Yes."]));
}

#[tokio::test]
async fn what_an_earlier_run_left_in_free_pages_goes_at_the_next_start() {
    let mut world = World::local(&[]).await;
    world.local.as_mut().unwrap().stop().await;
    let file =
        rusqlite::Connection::open(world.local.as_ref().unwrap().data().join("table.sqlite"))
            .unwrap();
    let overwrites: bool =
        file.pragma_query_value(None, "secure_delete", |row| row.get(0)).unwrap();
    assert!(overwrites, "a large file relies on this, since it is seldom rebuilt");
    let text = "Zanzibar ".repeat(10_000);
    file.execute_batch(&format!(
        "PRAGMA secure_delete = 0; CREATE TABLE old AS SELECT '{text}' AS t; DROP TABLE old"
    ))
    .unwrap();
    drop(file);
    assert!(copies(&world, "Zanzibar").0 > 0);
    world.restart().await;
    assert_eq!(copies(&world, "Zanzibar").0, 0);
}
