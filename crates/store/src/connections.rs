//! Open sockets, for a host that does not hold them itself.

use consort_domain::error::Result;
use consort_domain::time::MINUTE;
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use crate::table::Query;
use crate::{Caller, ChatKey, Key, Store, Write};

/// API Gateway closes every socket after two hours, and may not say so.
const LIFETIME: u64 = 125 * MINUTE;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Connection {
    pub id: String,
    pub caller: Caller,
    pub chat: ChatKey,
    pub opened_at: consort_protocol::Millis,
}

/// A frame names only its connection, and a run only its conversation, so there is an item for each.
fn keys(id: &str, chat: &ChatKey) -> [Key; 2] {
    [own_key(id), chat.item(format!("SOCKET#{id}"))]
}

fn own_key(id: &str) -> Key {
    Key::new(format!("SOCKET#{id}"), "SOCKET")
}

impl Store {
    pub async fn add_connection(&self, connection: &Connection) -> Result<()> {
        let put = |key| Ok(Write::put(key, connection)?.expiring(self.now() + LIFETIME));
        self.table
            .apply_all(
                keys(&connection.id, &connection.chat)
                    .map(put)
                    .into_iter()
                    .collect::<Result<_>>()?,
            )
            .await
    }

    pub async fn connection(&self, id: &str) -> Result<Option<Connection>> {
        self.table.get(&own_key(id)).await
    }

    pub async fn connections(&self, chat: &ChatKey) -> Result<Vec<Connection>> {
        self.table.query(Query::prefix(chat.partition(), "SOCKET#")).try_collect().await
    }

    pub async fn remove_connection(&self, connection: &Connection) -> Result<()> {
        self.table.apply_all(keys(&connection.id, &connection.chat).map(Write::delete).into()).await
    }
}
