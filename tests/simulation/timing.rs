//! Promises about time, checked on the virtual clock so that no machine is too slow for them.

use std::time::Duration;

use consort_identity::Newcomer;
use consort_jobs::{Envelope, JobRef};
use consort_protocol::ImportedMessage;
use consort_store::{Ledger, Login};
use tokio::time::{Instant, sleep};

use super::rig::{Rig, streamed};
use crate::kit::*;

#[tokio::test(start_paused = true)]
async fn cancel_closes_a_silent_models_connection_within_a_second() {
    let rig = Rig::new(1).await;
    rig.doubles.script(Who::Orchestrator, [Script::default().hang()]);
    let caller = rig.user().await;
    for (nth, wait) in (0..450).step_by(90).enumerate() {
        let chat = rig.conversation(&caller).await;
        rig.admit(&caller, &chat, json!({"text": "Go"})).await.unwrap();
        let call = rig.doubles.call(Who::Orchestrator, nth).await;
        sleep(Duration::from_millis(wait)).await;
        let asked = Instant::now();
        assert!(rig.app.runs.cancel(&chat).await.unwrap());
        call.closed.opened().await;
        assert!(asked.elapsed() < Duration::from_secs(1));
    }
    rig.quiet().await;
    let tally = rig.store.tally(&Ledger::user(&caller.owner, rig.store.now())).await.unwrap();
    assert!(
        tally.holds.is_empty() && tally.calls >= 5,
        "a cancelled call is still settled: {tally:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_dead_worker_is_replaced_within_about_thirty_seconds_and_its_reservation_released() {
    for lived in [1, 6, 14, 16, 29] {
        let rig = Rig::new(lived).await;
        rig.doubles.script(Who::Orchestrator, [say("Half").hang(), say("Whole.")]);
        let caller = rig.user().await;
        let run = rig
            .admit(&caller, &rig.conversation(&caller).await, json!({"text": "Go"}))
            .await
            .unwrap();
        sleep(Duration::from_secs(lived)).await;
        rig.services.kill_workers();
        let died = Instant::now();
        rig.doubles.call(Who::Orchestrator, 1).await;
        assert!(died.elapsed() < Duration::from_secs(31));

        assert_eq!(streamed(&rig.ended(&run).await), "Whole.");
        rig.quiet().await;
        let now = rig.store.now();
        let parts = (0..Ledger::PARTS).map(|part| Ledger::deployment(now, part));
        for ledgers in [vec![Ledger::user(&caller.owner, now)], parts.collect()] {
            let (mut holds, mut tokens) = (0, 0);
            for ledger in ledgers {
                let tally = rig.store.tally(&ledger).await.unwrap();
                (holds, tokens) = (holds + tally.holds.len(), tokens + tally.total.tokens);
            }
            assert_eq!(
                (holds, tokens),
                (0, 3_300),
                "only the answer, the title and the extraction count"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_finished_job_delivered_again_makes_no_second_call() {
    let rig = Rig::new(1).await;
    rig.doubles
        .script(Who::Orchestrator, [delegate(json!([{"id": "a", "agent": "code", "input": "x"}]))]);
    rig.doubles.script(Who::Code, [say("Done.")]);
    let caller = rig.user().await;
    let run =
        rig.admit(&caller, &rig.conversation(&caller).await, json!({"text": "Go"})).await.unwrap();
    rig.quiet().await;
    let jobs = [0, 1, 2].map(|job| JobRef::Agent { run: run.clone(), job });
    for job in jobs
        .into_iter()
        .chain([JobRef::Background { key: consort_store::BackgroundKey::after(&run) }])
    {
        for dead in [false, true] {
            consort_app::handle(
                &rig.app,
                &Envelope { job: job.clone(), trace_id: "t".into() },
                dead,
            )
            .await
            .unwrap();
        }
    }
    assert_eq!(
        (rig.doubles.callers(), [Who::Title, Who::Memory].map(|who| rig.doubles.calls(who).len())),
        (vec![Who::Orchestrator, Who::Code], [1, 1])
    );
}

#[tokio::test(start_paused = true)]
async fn turn_two_thousand_makes_no_more_store_calls_than_turn_twenty() {
    let rig = Rig::new(1).await;
    rig.doubles.script(Who::Orchestrator, [say("Yes.")]);
    let caller = rig.user().await;
    // The most calls that any of the last 20 turns makes, background work included, so that each
    // count takes in one round of summarising.
    let most_calls = async |turns: usize| {
        let chat = rig.conversation(&caller).await;
        let message = |n: usize| {
            serde_json::from_value::<ImportedMessage>(
                json!({"role": (["user", "assistant"][n % 2]), "content": "Words."}),
            )
            .unwrap()
        };
        rig.app
            .conversations
            .import(&chat, (0..2 * (turns - 20)).map(message).collect(), "trace")
            .await
            .unwrap();
        rig.quiet().await;
        let mut calls = Vec::new();
        for _ in 0..20 {
            // A token is looked up again only now and then, and so would be in some turns alone.
            sleep(Duration::from_millis(consort_store::TRUSTED_FOR)).await;
            rig.services.record().operations.clear();
            rig.admit(&caller, &chat, json!({"text": "Go"})).await.unwrap();
            rig.quiet().await;
            calls.push(rig.services.record().operations.len());
        }
        // The first turn after an import also writes the title and reads what there is to summarise.
        calls[1..].iter().copied().max().unwrap()
    };
    let (short, long) = (most_calls(20).await, most_calls(2_000).await);
    assert!(long <= short, "{long} calls, against {short}");
}

#[tokio::test(start_paused = true)]
async fn the_limit_on_gathering_does_not_cut_a_slow_models_answer() {
    let rig = Rig::new(1).await;
    let pause = doubles::script::Step::Pause(Duration::from_secs(50));
    let slow = (0..4).fold(Script::default(), |script, _| script.say("Slow. ").then(pause.clone()));
    rig.doubles.script(
        Who::Orchestrator,
        [delegate(json!([{"id": "a", "agent": "research", "input": "x"}]))],
    );
    rig.doubles.script(Who::Research, [slow]);
    let caller = rig.user().await;
    let run =
        rig.admit(&caller, &rig.conversation(&caller).await, json!({"text": "Go"})).await.unwrap();
    assert_eq!(streamed(&rig.ended(&run).await), "Slow. ".repeat(4));
}

#[tokio::test(start_paused = true)]
async fn a_sign_on_session_ends_after_a_day_however_much_it_is_used() {
    let rig = Rig::new(1).await;
    let visitor = Newcomer { address: "", caller: None, invite: None, welcome: true };
    let login = Login::subject("https://id.example.com", "one");
    let sign_on =
        async || rig.app.sessions.sign_on(&visitor, &login, "one".into(), "t").await.unwrap().token;
    let works = async |token: &str| rig.store.authenticate(token, "").await.unwrap().is_some();
    let (token, guest) = (sign_on().await, rig.app.sessions.start_guest("").await.unwrap().token);
    for _ in 0..4 {
        assert!(works(&token).await);
        sleep(Duration::from_secs(6 * 3_600)).await;
    }
    assert!(!works(&token).await && works(&guest).await && works(&sign_on().await).await);
}
