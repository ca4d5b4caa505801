//! The default embedding model itself, which no double can stand in for.

use crate::kit::*;
use crate::scenarios::memory::{recalled, save};

async fn with_the_model() -> World {
    let home = std::env::var("HOME").unwrap();
    let cache = std::env::var("XDG_CACHE_HOME").unwrap_or(format!("{home}/.cache"));
    let settings =
        [("CONSORT_EMBEDDING_MODEL", ""), ("HF_ENDPOINT", ""), ("XDG_CACHE_HOME", cache.as_str())];
    let world = World::local(&settings).await;
    // An upload is not done until the model has loaded.
    world.admin.upload("first.txt", "Hello.").await;
    world
}

#[tokio::test]
#[ignore = "downloads the embedding model"]
async fn plain_words_are_searched_by_meaning_and_a_code_by_its_spelling() {
    let world = with_the_model().await;
    let user = world.user().await;
    let invoice = |n: usize| format!("INV-2024-{n:04},{},{}\n", ["paid", "open"][n % 2], 7 * n);
    for (name, content) in [
        ("a.txt", "Your wages reach your bank account on the last Friday of each month.".into()),
        ("b.txt", "Turn left at the lift to get to the kitchen.".into()),
        ("c.txt", "Parking is paid for by the company, on the roof.".into()),
        ("d.csv", format!("Invoice,Status,Total\n{}", (0..300).map(invoice).collect::<String>())),
    ] {
        assert_eq!(user.upload(name, content).await["warning"], Value::Null);
    }

    // The answer shares no word with the question, so its score is the weight that meaning is given.
    let found = user.search("On what day do I get my pay?", "hybrid").await;
    let answer = found.as_array().unwrap().iter().find(|result| result["title"] == "a.txt");
    assert_eq!(answer.unwrap()["score"], 0.5, "{found}");
    for n in [17, 142, 263] {
        let code = format!("INV-2024-{n:04}");
        let found = user.search(&format!("Do we know if {code} was paid?"), "hybrid").await;
        assert_has(text(&found[0]["passage"]), &code);
    }
}

#[tokio::test]
#[ignore = "downloads the embedding model"]
async fn a_memory_is_recalled_by_what_it_means() {
    let world = with_the_model().await;
    let user = world.user().await;
    let facts = [
        ("Is allergic to peanuts", "Which foods must I avoid?"),
        ("Drives a green hatchback", "What car do I have?"),
        ("Plays the cello on Sundays", "What is my musical instrument?"),
    ];
    let others = (0..12).map(|n| format!("Locker {n} holds item{n}"));
    for fact in facts.iter().map(|(fact, _)| fact.to_string()).chain(others) {
        save(&user, &fact).await;
    }
    world.settled(&user).await;
    world.doubles.script(Who::Orchestrator, [say("Noted.")]);
    for (fact, question) in facts {
        assert_eq!(recalled(&world, &user, question).await[0], fact);
    }
}

#[tokio::test]
#[ignore = "downloads the embedding model"]
async fn in_a_script_that_the_model_does_not_know_hybrid_search_ranks_as_keywords_do() {
    let world = with_the_model().await;
    let thai = [
        "พนักงานลาพักร้อนได้ปีละสิบห้าวัน และต้องแจ้งหัวหน้าล่วงหน้า",
        "โรงอาหารเปิดเวลาเที่ยง",
        "พนักงานจอดรถได้ที่ชั้นสอง",
        "วันหยุดประจำปีมีสิบสามวัน",
    ];
    let hindi = [
        "कर्मचारियों को हर साल पंद्रह दिन की छुट्टी मिलती है",
        "कैंटीन दोपहर में खुलती है",
        "कर्मचारियों की पार्किंग दूसरी मंज़िल पर है",
        "कितने लोग हैं",
    ];
    for (texts, query) in
        [(thai, "พนักงานลาพักร้อนได้กี่วัน"), (hindi, "कर्मचारियों को कितने दिन की छुट्टी मिलती है")]
    {
        let user = world.user().await;
        for (n, content) in texts.into_iter().enumerate() {
            user.upload(&format!("{n}.txt"), content).await;
        }
        let (keyword, hybrid) =
            (user.search(query, "keyword").await, user.search(query, "hybrid").await);
        let score = |results: &Value, at: usize| results[at]["score"].as_f64().unwrap();
        for at in 0..keyword.as_array().unwrap().len() {
            assert_eq!(hybrid[at]["title"], keyword[at]["title"]);
            // The vectors' share of the score is too small to reorder anything but a tie.
            assert!(
                (score(&hybrid, at) - score(&keyword, at) / score(&keyword, 0)).abs() < 0.005,
                "{hybrid}"
            );
        }
    }
}
