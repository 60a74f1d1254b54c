-- The reviews that a run queued, so that archiving it can take them back.
create table written_reviews (
    review_id uuid primary key references reviews on delete cascade,
    run_id uuid not null references runs
);
create index on written_reviews (run_id);

-- What a study made of a reply, if it could not use all of it.
alter table run_calls add remark text;

-- A model can write the same review of two papers. Within one project, that does not make them copies.
create view review_copies as
    select own.paper_id, other.paper_id as copy_id from reviews own join reviews other using (fingerprint)
    where other.paper_id <> own.paper_id and (own.origin = 'human' or (
        select min(project_id) <> max(project_id) from papers where id in (own.paper_id, other.paper_id)));

create or replace function same_papers(paper uuid) returns setof uuid language sql stable rows 2 as $$
    select other.id from papers own join papers other using (title_key) where own.id = paper
    union
    select copy_id from review_copies where paper_id = paper
$$;

create or replace view ties as
    select user_id, other.id as paper_id, i.bundle_id, kind
    from involvements i join papers own on own.id = i.paper_id join papers other using (title_key)
    union all
    select user_id, copy_id, i.bundle_id, kind from involvements i join review_copies using (paper_id);
