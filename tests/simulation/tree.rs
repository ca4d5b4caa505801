//! Random questions, edits, variants and deletions, against a plain model of the tree of messages.

use std::collections::BTreeSet;

use consort_store::{ChatKey, Step};
use fastrand::Rng;
use futures::TryStreamExt;

use super::rig::{Rig, started};
use crate::kit::*;

/// Oldest first.
#[derive(Default, Debug)]
struct Tree(Vec<Node>);

#[derive(Clone, Debug)]
struct Node {
    id: String,
    parent: Option<String>,
    is_question: bool,
}

impl Tree {
    fn add(&mut self, id: &str, parent: Option<String>, is_question: bool) {
        self.0.push(Node { id: id.to_owned(), parent, is_question });
    }

    fn children(&self, parent: &Option<String>) -> Vec<String> {
        self.0.iter().filter(|node| node.parent == *parent).map(|node| node.id.clone()).collect()
    }

    /// What followed the pair follows the message before it.
    fn delete(&mut self, question: &Node) {
        let mut pair = self.children(&Some(question.id.clone()));
        pair.push(question.id.clone());
        self.0.retain(|node| !pair.contains(&node.id));
        for node in self.0.iter_mut().filter(|node| node.parent.iter().any(|id| pair.contains(id)))
        {
            node.parent.clone_from(&question.parent);
        }
    }
}

/// The chosen branch, which must be a whole path of `tree` with right counters, read either way.
async fn branch(rig: &Rig, chat: &ChatKey, tree: &Tree) -> Vec<Step> {
    let row = rig.store.conversation(chat).await.unwrap();
    let forwards: Vec<Step> =
        rig.store.messages_after(chat, &row.thread, None).try_collect().await.unwrap();
    let backwards: Vec<Step> =
        rig.store.latest_messages(chat, &row).await.unwrap().try_collect().await.unwrap();
    assert_eq!(forwards.len(), backwards.len());
    let mut parent = None;
    for (one, other) in forwards.iter().zip(backwards.iter().rev()) {
        let alone = rig.store.find_message(chat, &row.thread, &one.row.id).await.unwrap().unwrap();
        for step in [one, other, &alone] {
            assert_eq!(
                (&step.row.id, &step.row.parent, &step.variants),
                (&one.row.id, &parent, &tree.children(&parent))
            );
        }
        parent = Some(one.row.id.clone());
    }
    assert_eq!((tree.children(&parent), &row.leaf), (Vec::new(), &parent));
    forwards
}

#[tokio::test(start_paused = true)]
async fn what_is_not_deleted_stays_reachable_with_right_counters() {
    let rig = Rig::new(1).await;
    rig.doubles.script(Who::Orchestrator, [say("Yes.")]);
    let caller = rig.user().await;
    for seed in 0..20 {
        println!("seed {seed}");
        let (mut rng, mut tree) = (Rng::with_seed(seed), Tree::default());
        let chat = rig.conversation(&caller).await;
        for _ in 0..22 {
            let last = branch(&rig, &chat, &tree).await.pop().map(|step| step.row.id);
            let question = rng
                .choice(tree.0.iter().filter(|node| node.is_question).collect::<Vec<_>>())
                .cloned();
            let answer = rng
                .choice(tree.0.iter().filter(|node| !node.is_question).collect::<Vec<_>>())
                .cloned();
            let (fields, parent) = match (rng.u8(..10), question.zip(answer)) {
                (0..=2, Some((question, _))) => {
                    rig.app.conversations.delete_pair(&chat, &question.id, "t").await.unwrap();
                    tree.delete(&question);
                    continue;
                }
                (3, Some((_, answer))) => {
                    rig.app.conversations.choose_variant(&chat, &answer.id).await.unwrap();
                    continue;
                }
                (4, Some((question, _))) => (json!({"regenerate": question.id}), None),
                (5, Some((question, _))) => {
                    (json!({"text": "Edit", "editOf": question.id}), Some(question.parent))
                }
                (6, Some((_, answer))) => {
                    (json!({"text": "Tab", "parentId": answer.id}), Some(Some(answer.id)))
                }
                _ => (json!({"text": "Ask"}), Some(last)),
            };
            let events = rig.ended(&rig.admit(&caller, &chat, fields).await.unwrap()).await;
            let (question, answer) = started(&events);
            if let Some(parent) = parent {
                tree.add(question, parent, true);
            }
            tree.add(answer, Some(question.clone()), false);
            assert_eq!(&branch(&rig, &chat, &tree).await.pop().unwrap().row.id, answer);
        }

        // A reader who steps through every counter comes to every message.
        let (mut seen, mut offered) = (BTreeSet::new(), Vec::new());
        loop {
            for step in branch(&rig, &chat, &tree).await {
                seen.insert(step.row.id);
                offered.extend(step.variants);
            }
            let Some(next) = offered.iter().find(|id| !seen.contains(*id)) else { break };
            rig.app.conversations.choose_variant(&chat, next).await.unwrap();
            assert!(branch(&rig, &chat, &tree).await.iter().any(|step| step.row.id == *next));
        }
        assert_eq!(seen, tree.0.into_iter().map(|node| node.id).collect());
    }
}

#[tokio::test(start_paused = true)]
async fn a_stored_conversation_that_ends_in_deleted_rows_shows_its_other_branch() {
    let rig = Rig::new(1).await;
    rig.doubles.script(Who::Orchestrator, [say("Yes.")]);
    let (caller, mut ids) = (rig.user().await, Vec::<(String, String)>::new());
    let chat = rig.conversation(&caller).await;
    for n in 0..3 {
        let fields = if n < 2 { json!({"text": "Ask"}) } else { json!({"regenerate": ids[0].0}) };
        let events = rig.ended(&rig.admit(&caller, &chat, fields).await.unwrap()).await;
        ids.push((started(&events).0.clone(), started(&events).1.clone()));
    }
    for id in [&ids[0].0, &ids[0].1, &ids[2].1] {
        let emptied = rig.store.message_row(&chat, "0", id).await.unwrap().emptied();
        rig.store.table.apply(chat.put_row("0", &emptied).unwrap()).await.unwrap();
    }
    let row = rig.store.conversation(&chat).await.unwrap();
    let latest = rig.store.latest_messages(&chat, &row).await.unwrap();
    let latest: Vec<String> = latest.map_ok(|step| step.row.id).try_collect().await.unwrap();
    assert_eq!(latest, [ids[1].1.clone(), ids[1].0.clone()]);
}
