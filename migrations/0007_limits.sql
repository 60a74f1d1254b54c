-- Limits on calls to outside services, shared by every process. A crash may lose them at no harm.

create unlogged table call_rates (
    key text primary key,
    next_at timestamptz not null,
    held_until timestamptz not null default '-infinity'
);

create unlogged table call_slots (
    key text not null,
    slot integer not null,
    holder uuid not null,
    held_until timestamptz not null,
    primary key (key, slot)
);
