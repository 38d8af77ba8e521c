//! Learns of other processes' changes, on a connection of its own.

use std::future::poll_fn;
use std::time::Duration;

use callboard_core::log::OrLog;
use tokio_postgres::AsyncMessage;

use super::address::Address;
use crate::Error;
use crate::db::hub::Hub;

const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

pub(super) async fn listen(address: Address, channel: String, hub: Hub) {
    loop {
        until_lost(&address, &channel, &hub).await.or_log("listen for the database's changes");
        tokio::time::sleep(RECONNECT_PAUSE).await;
    }
}

async fn until_lost(address: &Address, channel: &str, hub: &Hub) -> Result<(), Error> {
    let (client, mut connection) = address.connect().await?;
    let start = async {
        client.batch_execute(&format!("LISTEN {channel}")).await?;
        hub.wake_all();
        Ok(())
    };
    let hear = async {
        while let Some(message) = poll_fn(|context| connection.poll_message(context)).await {
            if let AsyncMessage::Notification(notification) = message? {
                hub.receive(notification.payload());
            }
        }
        Err::<(), _>(Error::database("the connection was closed"))
    };
    tokio::try_join!(start, hear).map(drop)
}
