-- Assignments, labels, decisions and releases.

create table assignments (
    id uuid primary key default gen_random_uuid(),
    bundle_id uuid not null,
    project_id bigint not null,
    paper_id uuid not null,
    slots smallint not null,
    user_id bigint not null,
    practice boolean not null default false,
    state text not null default 'labelling' check (state in ('labelling', 'submitted', 'withdrawn')),
    slot smallint,
    shuffle uuid not null default gen_random_uuid(), -- orders the letters that adjudicators see; never sent
    due_on date,
    assigned_at timestamptz not null default now(),
    submitted_at timestamptz,
    reminded_at timestamptz,
    foreign key (bundle_id, project_id, paper_id, slots)
        references bundles (id, project_id, paper_id, slots) on update cascade,
    foreign key (project_id, user_id) references memberships,
    -- Every assignment that counts holds one of its bundle's numbered slots, so none can be overfilled.
    check ((slot is null) = (practice or state = 'withdrawn')),
    constraint slot_in_range check (slot between 1 and slots),
    constraint slot_taken unique (bundle_id, slot) deferrable,
    constraint one_bundle_of_a_paper unique (user_id, paper_id),
    unique (id, bundle_id, project_id)
);
create index on assignments (project_id);
create trigger permanent before delete on assignments execute function refuse_change();

-- Apart from `assignments`, whose row every save locks.
create table workspaces (
    assignment_id uuid primary key references assignments,
    notes text not null default '',
    notes_version integer not null default 0,
    place uuid,
    active_seconds integer not null default 0,
    seen_at timestamptz not null default now()
);

create table labels (
    assignment_id uuid not null,
    segment_id uuid not null,
    bundle_id uuid not null,
    project_id bigint not null,
    version integer not null,
    verdict text check (verdict in ('fine', 'deficient')),
    error_type text,
    explanation text not null,
    evidence jsonb not null,
    unsure boolean not null,
    question text not null,
    bulk boolean not null,
    unconfirmed boolean not null default false, -- carried over from a segment that was split or merged
    guidelines_version integer not null,
    saved_at timestamptz not null default now(),
    primary key (assignment_id, segment_id),
    foreign key (assignment_id, bundle_id, project_id) references assignments (id, bundle_id, project_id),
    constraint segment_known foreign key (bundle_id, segment_id) references segments,
    constraint error_type_known foreign key (project_id, error_type) references error_types,
    check (error_type is null or verdict is not distinct from 'deficient')
) with (fillfactor = 90);
create index on labels (project_id) where question <> '';
create trigger permanent before delete or truncate on labels execute function refuse_change();

create table label_history (like labels, primary key (assignment_id, segment_id, version));
create trigger permanent before update or delete or truncate on label_history execute function refuse_change();

create function keep_label_history() returns trigger language plpgsql as $$
begin
    insert into label_history select new.*;
    return null;
end $$;
create trigger history after insert or update on labels for each row execute function keep_label_history();

create table answers (
    assignment_id uuid not null,
    segment_id uuid not null,
    question text not null,
    answer text not null,
    user_id bigint references users,
    answered_at timestamptz not null default now(),
    foreign key (assignment_id, segment_id) references labels
);
create index on answers (assignment_id, segment_id);

-- `asker` stands for the assignment without naming it, as admins know whose each assignment is.
create view open_questions as
    select l.project_id, a.paper_id, l.bundle_id, l.assignment_id, l.segment_id, l.question,
           md5(a.shuffle::text)::uuid as asker
    from labels l join assignments a on a.id = l.assignment_id
    where l.question <> '' and l.unsure and a.state <> 'withdrawn' and not exists (
        select from answers x
        where (x.assignment_id, x.segment_id, x.question) = (l.assignment_id, l.segment_id, l.question)
    );

create table reports (
    id uuid primary key default gen_random_uuid(),
    assignment_id uuid not null references assignments,
    kind text not null check (kind in ('segmentation', 'machine_written')),
    review_id uuid not null references reviews,
    segment_id uuid,
    text text not null,
    ruling text check (ruling in ('dismissed', 'upheld')),
    created_at timestamptz not null default now()
);
create index on reports (assignment_id);

-- Papers kept out of releases, because a human review is suspected or was found to be machine-written.
create view held_papers as
    select distinct v.paper_id from reports r join reviews v on v.id = r.review_id
    where r.kind = 'machine_written' and v.origin = 'human' and r.ruling is distinct from 'dismissed';

create table conflicts (
    user_id bigint not null references users,
    paper_id uuid not null references papers,
    reason text not null,
    primary key (user_id, paper_id)
);

-- Everyone who has ever claimed a bundle to adjudicate it.
create table adjudications (
    user_id bigint not null references users,
    bundle_id uuid not null references bundles,
    primary key (user_id, bundle_id)
);

-- The highest version for a segment stands. A null verdict withdraws the decision.
create table decisions (
    bundle_id uuid not null,
    segment_id uuid not null,
    version integer not null,
    project_id bigint not null,
    user_id bigint not null references users,
    verdict text check (verdict in ('fine', 'deficient')),
    error_type text,
    explanation text not null,
    evidence jsonb not null,
    took text,
    note text not null,
    unconfirmed boolean not null default false,
    saved_at timestamptz not null default now(),
    primary key (bundle_id, segment_id, version),
    constraint segment_known foreign key (bundle_id, segment_id) references segments,
    constraint error_type_known foreign key (project_id, error_type) references error_types,
    check (error_type is null or verdict is not distinct from 'deficient')
);
create trigger permanent before update or delete or truncate on decisions execute function refuse_change();

-- A bundle as it was when it became final. Releases list snapshots, so they share them and copy nothing.
create table snapshots (
    id bigint generated always as identity primary key,
    bundle_id uuid not null references bundles,
    paper_id uuid not null references papers,
    imported boolean not null,
    paper_details json not null,
    outcome text,
    hash bytea not null,
    created_at timestamptz not null default now()
);
create index on snapshots (bundle_id);
create index on snapshots (paper_id);
create trigger permanent before update or delete or truncate on snapshots execute function refuse_change();
alter table bundles add foreign key (snapshot_id) references snapshots;

create table snapshot_reviews (
    snapshot_id bigint not null references snapshots,
    review_id uuid not null references reviews,
    segment_ids uuid[] not null,
    segments json not null,
    gold_hash bytea not null,
    summary jsonb not null, -- what statistics and scores need, so that they read no text
    primary key (snapshot_id, review_id)
);
create index on snapshot_reviews (review_id);
create trigger permanent before update or delete or truncate on snapshot_reviews execute function refuse_change();
do $$ begin
    alter table snapshot_reviews alter segments set compression lz4;
exception when feature_not_supported then null;
end $$;

create table releases (
    id bigint generated always as identity primary key,
    project_id bigint not null references projects,
    number integer not null,
    note text not null,
    hash text not null,
    snapshot_ids bigint[] not null, -- in the row itself, so that nothing can be added later
    error_types jsonb not null,     -- names by key, as they were
    created_at timestamptz not null default now(),
    unique (project_id, number)
);
create trigger permanent before update or delete or truncate on releases execute function refuse_change();

-- The snapshots of a release or, without one, of the project's final bundles.
create function gold_snapshots(project bigint, release bigint) returns setof bigint language sql stable as $$
    select unnest(snapshot_ids) from releases where id = release
    union all
    select snapshot_id from bundles where release is null and project_id = project and state = 'final'
$$;
