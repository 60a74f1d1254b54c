-- For pgbench: the least that a durable save with history can cost.
\set segment random(1, 120)
with saved as (
    insert into limit_labels values (:client_id, :segment, 1, 'deficient')
    on conflict (who, segment) do update set version = limit_labels.version + 1, label = excluded.label
    returning *
)
insert into limit_history table saved;
