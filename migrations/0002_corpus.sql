-- Papers and reviews. Ids are random, since a sequence would show which reviews were added later.
-- `fields` holds what an imported file had and we do not use; it is json, not jsonb, to keep its order.

create table usage_terms (
    id bigint generated always as identity primary key,
    project_id bigint not null references projects,
    text text not null,
    allows_prompt_examples boolean not null default false
);
create unique index on usage_terms (project_id, md5(text));

create table error_types (
    project_id bigint not null references projects,
    key text not null,
    name text not null,
    definition text not null,
    retired boolean not null default false,
    position bigint generated always as identity,
    primary key (project_id, key)
);

create table guidelines (
    project_id bigint not null references projects,
    version integer not null,
    text text not null,
    user_id bigint references users,
    created_at timestamptz not null default now(),
    primary key (project_id, version)
);
create trigger permanent before update or delete on guidelines execute function refuse_change();

create table papers (
    id uuid primary key,
    project_id bigint not null references projects,
    title text not null,
    title_key bytea not null, -- equal for one paper in any file or project
    outcome text check (outcome in ('accepted', 'rejected')),
    details json not null,    -- decision as written, abstract, meta-review and fields
    summary text not null,    -- the abstract, or the start of the body
    body text not null,
    body_key bytea not null,
    original_body text,       -- what annotators read, if the original came after releases had fixed `body`
    closed boolean not null,  -- the text that its reviewers saw is missing, so nobody can be assigned
    search tsvector generated always as (to_tsvector('english', title || ' ' || summary)) stored,
    unique (title_key, project_id)
);
create index on papers (project_id, title);
create trigger permanent before update of title on papers execute function refuse_change();

create table paper_files (
    paper_id uuid primary key references papers,
    original bytea not null, -- for admins
    concealed bytea not null -- without venue banners
);

-- Readable pieces of a paper, made when it is first opened. Evidence refers to them by position.
create table passages (
    paper_id uuid not null references papers,
    position integer not null,
    source text not null check (source in ('paper', 'rebuttal', 'meta_review')),
    review_id uuid, -- the review that a rebuttal answers
    level smallint not null,
    text text not null,
    html text not null,
    anchors text[] not null,
    search tsvector generated always as (to_tsvector('english', text)) stored,
    primary key (paper_id, position)
);

create table bundles (
    id uuid primary key,
    project_id bigint not null references projects,
    paper_id uuid not null references papers,
    generated boolean not null,
    slots smallint not null constraint bundle_slots_range check (slots between 1 and 5),
    state text not null default 'open' check (state in ('open', 'labelling', 'adjudication', 'final')),
    fixed boolean not null default false,  -- it takes no more reviews
    locked boolean not null default false, -- adjudication has started, so submissions stand
    disputes integer not null default 0,
    adjudicator_id bigint references users,
    snapshot_id bigint,                    -- its gold, while it is final
    practice boolean not null default false,
    prepared boolean not null default false, -- its passages have been made
    check ((state = 'final') = (snapshot_id is not null)),
    unique (id, project_id, paper_id, slots)
);
create index on bundles (project_id, state);
create index on bundles (paper_id);
create index on bundles (adjudicator_id) where adjudicator_id is not null;

create function refuse_late_body() returns trigger language plpgsql as $$
begin
    if exists (select from bundles where paper_id = new.id and fixed) then
        raise exception 'paper % has been labelled against its text', new.id using errcode = 'restrict_violation';
    end if;
    return new;
end $$;
create trigger fixed_body before update of body on papers for each row execute function refuse_late_body();

create table reviews (
    id uuid primary key,
    bundle_id uuid not null references bundles,
    paper_id uuid not null references papers,
    name text not null,
    origin text not null,        -- 'human', or a model's name
    position bigint generated always as identity, -- as imported; never the order shown to annotators
    details json not null,       -- scores, rebuttals and fields
    fingerprint bytea not null,  -- equal for one text in any project, however it is cut into segments
    content_hash bytea not null,
    segment_count integer not null,
    unique (paper_id, name),
    unique (id, bundle_id)
);
create index on reviews (bundle_id);
create index on reviews (fingerprint);
create trigger permanent before update of paper_id, bundle_id, name, origin, details on reviews
    execute function refuse_change();

create function refuse_late_review() returns trigger language plpgsql as $$
begin
    if (select fixed from bundles where id = new.bundle_id for share) then
        raise exception 'the reviews of bundle % are fixed', new.bundle_id using errcode = 'restrict_violation';
    end if;
    return new;
end $$;
create trigger fixed_reviews before insert on reviews for each row execute function refuse_late_review();

create table segments (
    id uuid not null,
    bundle_id uuid not null,
    review_id uuid not null,
    position integer not null,
    text text not null,
    section text not null,
    heading boolean not null,
    fields json not null,
    archived boolean not null default false, -- split or merged into others
    primary key (bundle_id, id),
    foreign key (review_id, bundle_id) references reviews (id, bundle_id)
);
create trigger permanent before update of text on segments execute function refuse_change();

-- Every review has segments and every paper has reviews, so this keeps them all once they are assigned or have gold.
create function refuse_late_removal() returns trigger language plpgsql as $$
begin
    if exists (select from removed join bundles b on b.id = removed.bundle_id where b.fixed) then
        raise exception 'segments that were assigned or have gold are permanent' using errcode = 'restrict_violation';
    end if;
    return null;
end $$;
create trigger fixed_segments after delete on segments referencing old table as removed
    execute function refuse_late_removal();

-- What may be read with a bundle. A generated one looks like a paper without rebuttals or meta-review.
create view bundle_passages as
    select b.id as bundle_id, p.* from bundles b join passages p using (paper_id)
    where p.source = 'paper'
       or not b.generated and (p.review_id is null or p.review_id in (select id from reviews where bundle_id = b.id));

-- lz4 stores bodies several times faster than the default, but not every build of Postgres has it.
do $$ begin
    alter table papers alter body set compression lz4;
exception when feature_not_supported then null;
end $$;
