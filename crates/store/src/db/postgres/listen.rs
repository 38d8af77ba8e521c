//! Hears of other processes' changes, on a connection of its own.

use std::future::poll_fn;
use std::time::Duration;

use tokio_postgres::AsyncMessage;

use super::address::Address;
use crate::Error;
use crate::db::hub::Hub;

const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

pub(super) async fn listen(address: Address, channel: String, hub: Hub) {
    loop {
        // Whatever is wrong with the database is reported to those who use it.
        until_lost(&address, &channel, &hub).await.ok();
        tokio::time::sleep(RECONNECT_PAUSE).await;
    }
}

async fn until_lost(address: &Address, channel: &str, hub: &Hub) -> Result<(), Error> {
    let (client, mut connection) = address.connect().await?;
    let start = async {
        client.batch_execute(&format!("LISTEN {channel}")).await?;
        hub.rouse();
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
