//! Limits on calls to outside services that hold across processes. A key names the service.

use std::time::Duration;

use sqlx::PgPool;
use tokio_util::sync::{CancellationToken, DropGuard};
use uuid::Uuid;

use crate::error::Result;

/// How long a slot outlives a process that died.
const LEASE_SECONDS: f64 = 15.0;

/// Waits for a turn, so that calls start `interval` apart. If the service has asked for a pause that is longer
/// than `patience`, it gives the time left instead.
pub async fn turn(db: &PgPool, key: &str, interval: Duration, patience: Duration) -> Result<Result<(), Duration>> {
    let mut booked = false;
    loop {
        let waits = sqlx::query!(
            r#"insert into call_rates as r values ($1, now() + make_interval(secs => $2)) on conflict (key) do update
               set next_at = case when r.held_until > now() then r.next_at else greatest(r.next_at, now()) + make_interval(secs => $2) end
               returning extract(epoch from next_at - now())::float8 - $2 as "turn!",
                         extract(epoch from greatest(held_until, now()) - now())::float8 as "held!""#,
            key,
            if booked { 0.0 } else { interval.as_secs_f64() }
        );
        let waits = waits.fetch_one(db).await?;
        if waits.held > patience.as_secs_f64() {
            return Ok(Err(Duration::from_secs_f64(waits.held)));
        }
        if waits.held <= 0.0 && (booked || waits.turn <= 1e-4) {
            return Ok(Ok(()));
        }
        // A pause that begins during the wait applies too, so look again after it.
        booked = waits.held <= 0.0;
        tokio::time::sleep(Duration::from_secs_f64(if booked { waits.turn } else { waits.held })).await;
    }
}

/// Gives nobody a turn for this long, as the service asked.
pub async fn hold_off(db: &PgPool, key: &str, wait: Duration) -> Result<()> {
    sqlx::query!(
        "insert into call_rates as r values ($1, now(), now() + make_interval(secs => $2))
         on conflict (key) do update set held_until = greatest(r.held_until, excluded.held_until)",
        key,
        wait.as_secs_f64().min(86_400.0)
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Dropping it frees the slot.
pub struct Slot {
    _held: DropGuard,
}

/// Waits until fewer than `most` calls are in flight.
pub async fn slot(db: &PgPool, key: &str, most: i32) -> Result<Slot> {
    let (holder, mut pause) = (Uuid::new_v4(), Duration::from_millis(2));
    loop {
        let taken = sqlx::query!(
            "insert into call_slots as s
             select $1, n, $3, now() + make_interval(secs => $4) from generate_series(1, $2) n
             where n not in (select slot from call_slots where key = $1 and held_until > now()) order by random() limit 1
             on conflict (key, slot) do update set holder = $3, held_until = excluded.held_until where s.held_until <= now()",
            key,
            most,
            holder,
            LEASE_SECONDS
        );
        if taken.execute(db).await?.rows_affected() == 1 {
            let freed = CancellationToken::new();
            tokio::spawn(keep(db.clone(), holder, freed.clone()));
            return Ok(Slot { _held: freed.drop_guard() });
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(250));
    }
}

/// A failure here only lets the lease run out.
async fn keep(db: PgPool, holder: Uuid, freed: CancellationToken) {
    while freed.run_until_cancelled(tokio::time::sleep(Duration::from_secs_f64(LEASE_SECONDS / 3.0))).await.is_some() {
        let renew = sqlx::query!(
            "update call_slots set held_until = now() + make_interval(secs => $2) where holder = $1",
            holder,
            LEASE_SECONDS
        );
        let _ = renew.execute(&db).await;
    }
    let _ = sqlx::query!("delete from call_slots where holder = $1", holder).execute(&db).await;
}
