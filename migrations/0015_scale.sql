-- What keeps pages quick at the size of a conference.

-- Removing a paper checks these keys for each of its rows.
create index on labels (bundle_id);
create index on predictions (review_id);
create index on adjudications (bundle_id);
create index on papers (project_id) where closed;

-- All that statistics and scores need of a snapshot, so that reading a release takes one short row a bundle and no join.
create table snapshot_digests (
    snapshot_id bigint primary key references snapshots,
    paper_id uuid not null,
    title_key bytea not null,
    outcome text,
    reviews json not null -- of each: its id, name, origin and summary
);

create function digest_snapshots() returns trigger language plpgsql as $$
begin
    insert into snapshot_digests
    select s.id, s.paper_id, (select title_key from papers where id = s.paper_id), s.outcome, reviews
    from (select snapshot_id, json_agg((select json_build_array(id, name, origin, summary) from reviews where id = review_id)) as reviews
          from added group by 1) new, lateral (select * from snapshots where id = snapshot_id offset 0) s;
    return null;
end $$;
create trigger digest after insert on snapshot_reviews referencing new table as added execute function digest_snapshots();

-- Older summaries lack the sections and the two annotators' counts.
insert into snapshot_digests
select s.id, s.paper_id, p.title_key, s.outcome, json_agg(json_build_array(r.id, r.name, r.origin, f.summary || (
    with segment as (
        select at, case when heading then '' else section end as section,
               labels -> 0 ->> 'verdict' = 'deficient' as first, labels -> 1 ->> 'verdict' = 'deficient' as second
        from rows from (json_to_recordset(f.segments) as (heading bool, section text, labels json))
             with ordinality as one (heading, section, labels, at)
    )
    select jsonb_build_object(
        'sections', (select jsonb_agg(jsonb_build_array(section, size) order by start) from (
            select section, count(*) as size, min(at) as start
            from (select *, at - row_number() over (partition by section order by at) as run from segment) runs group by section, run
        ) runs),
        'pair', (select jsonb_build_array(count(*), count(*) filter (where first), count(*) filter (where second),
                                          count(*) filter (where first and second)) from segment where second is not null))
)))
from snapshot_reviews f join snapshots s on s.id = f.snapshot_id join papers p on p.id = s.paper_id join reviews r on r.id = f.review_id
group by s.id, p.id;
create trigger permanent before update or delete or truncate on snapshot_digests execute function refuse_change();
drop table snapshot_sections;

-- How the annotators of a bundle labelled it, once two have submitted. A lone submission agrees with nobody.
create table bundle_ratings (
    bundle_id uuid primary key references bundles,
    project_id bigint not null,
    paper_id uuid not null,
    final boolean not null,
    people bigint[] not null,
    -- For each combination that occurs: how many segments have it, the decision (-1 for none), and each person's label.
    -- A label is 0 for fine, and else its error type's `position`.
    patterns bigint[] not null
);

create function rate_bundle(bundle bundles) returns void language plpgsql as $$
declare
    submitted uuid[];
    people bigint[];
begin
    delete from bundle_ratings where bundle_id = bundle.id;
    select array_agg(id order by user_id), array_agg(user_id order by user_id) into submitted, people
    from assignments where bundle_id = bundle.id and slot is not null and state = 'submitted';
    if cardinality(people) > 1 then
        insert into bundle_ratings
        with types as materialized (select key, position from error_types where project_id = bundle.project_id),
        given as (
            select segment_id, array_agg(coalesce(position, 0) order by array_position(submitted, assignment_id)) as labels
            from labels left join types on key = error_type
            where assignment_id = any (submitted) and verdict is not null group by 1 having count(*) = cardinality(people)
        ), decided as materialized (
            select distinct on (segment_id) segment_id, coalesce(position, 0) as decision
            from decisions left join types on key = error_type where bundle_id = bundle.id order by segment_id, version desc
        )
        select bundle.id, bundle.project_id, bundle.paper_id, bundle.state = 'final', people, array(
            select unnest(array[count(*), coalesce(decision, -1)] || labels)
            from given left join decided using (segment_id) group by decision, labels);
    end if;
end $$;

-- Whatever changes a bundle's submissions, or its segments, then sets its state while it holds its lock.
create function keep_bundle_ratings() returns trigger language plpgsql as $$
begin
    perform rate_bundle(new);
    return null;
end $$;
create trigger ratings after update of state on bundles for each row when (old.state <> 'open')
    execute function keep_bundle_ratings();
select rate_bundle(b) from bundles b where state <> 'open';

-- Large files are stored in parts, so that neither side holds copies of a whole one.
alter table import_files add part integer not null default 0, drop constraint import_files_pkey, add primary key (import_id, position, part);
alter table uploads add part integer not null default 0, drop constraint uploads_pkey, add primary key (hash, part);
insert into uploads select hash, substr(content, n * 1048576 + 1, 1048576), n from uploads, generate_series(1, (length(content) - 1) / 1048576) n;
update uploads set content = substr(content, 1, 1048576) where length(content) > 1048576;

-- See `db::memos`. Rows can be deleted at any time.
create table memos (
    key bytea primary key,
    content text not null,
    made_at timestamptz not null default now()
);
drop table board_standards;

-- An entry's predictions without their explanations and tallies: of each review, its id, its flagged positions and
-- whether it is unanswered.
alter table entries add outline json not null default '[]';
create function outline_entry(entry uuid) returns void language sql as $$
    update entries set outline = (
        select coalesce(json_agg(json_build_array(review_id, array(select jsonb_object_keys(flags)::int), tally @> '{"unanswered": true}')), '[]')
        from predictions where entry_id = entry
    ) where id = entry
$$;
select outline_entry(id) from entries;
