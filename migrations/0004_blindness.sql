-- Who may see and who may take which work. `accounts::blindness` is the Rust side.

-- Reviews whose labels, gold or predictions a person has been shown.
create table exposures (
    user_id bigint not null references users,
    fingerprint bytea not null,
    primary key (user_id, fingerprint)
);
create trigger permanent before update or delete or truncate on exposures execute function refuse_change();

-- One paper's copies in all projects, itself included: by title, or by a review in common.
create function same_papers(paper uuid) returns setof uuid language sql stable rows 2 as $$
    select other.id from papers own join papers other using (title_key) where own.id = paper
    union
    select other.paper_id from reviews own join reviews other using (fingerprint) where own.paper_id = paper
$$;

-- Papers that a person is labelling or adjudicating. The whole paper is withheld,
-- because the origin of one of its bundles gives away the origin of the other.
create function withheld_papers(person bigint) returns setof uuid language sql stable rows 10 as $$
    select distinct same_papers(paper_id) from (
        select b.paper_id from assignments a join bundles b on b.id = a.bundle_id
        where a.user_id = person and a.slot is not null and b.state <> 'final'
        union
        select paper_id from bundles where adjudicator_id = person and state <> 'final'
    ) working
$$;

create view involvements as
    select user_id, paper_id, bundle_id, 'labelled' as kind from assignments
    union all
    select user_id, paper_id, bundle_id, 'adjudicated' from adjudications join bundles on id = bundle_id
    union all
    select user_id, paper_id, null, 'conflict' from conflicts;

-- What a person has had to do with a paper or its copies. The joins of `same_papers` are written out,
-- so that a query can start from the paper as well as from the person.
create view ties as
    select user_id, other.id as paper_id, i.bundle_id, kind
    from involvements i join papers own on own.id = i.paper_id join papers other using (title_key)
    union all
    select user_id, other.paper_id, i.bundle_id, kind
    from involvements i join reviews own using (paper_id) join reviews other using (fingerprint)
    where other.paper_id <> own.paper_id;

-- The bundles of a project that a person cannot be given to label, and why.
create function barred_bundles(person bigint, project bigint) returns table (bundle_id uuid, paper_id uuid, reason text)
language sql stable as $$
    select b.id, t.paper_id, t.kind from ties t join bundles b using (paper_id) left join bundles own on own.id = t.bundle_id
    where t.user_id = person and b.project_id = project
      -- Labelling the same bundle again, after a withdrawal or in another project, shows nothing new.
      and not (t.kind = 'labelled' and (own.id = b.id or own.project_id <> project and own.generated = b.generated))
    union all
    select bundle_id, paper_id, 'assigned' from assignments
    where user_id = person and project_id = project and state <> 'withdrawn'
    union all
    select b.id, r.paper_id, 'exposed' from exposures e join reviews r using (fingerprint) join bundles b on b.id = r.bundle_id
    where e.user_id = person and b.project_id = project
$$;

-- The bundles with a free slot that are in a person's group and not barred to them.
create function offered_bundles(person bigint, project bigint) returns table (id uuid, paper_id uuid, started boolean)
language sql stable as $$
    select b.id, b.paper_id, b.state = 'labelling' from bundles b join memberships m using (project_id)
    where b.project_id = project and m.user_id = person and m.pool <> case when b.generated then 'human' else 'generated' end
      and b.paper_id not in (select id from papers where project_id = project and closed)
      and (b.state = 'open'
           or b.state = 'labelling' and b.slots > (select count(slot) from assignments where bundle_id = b.id))
      and b.id not in (select bundle_id from barred_bundles(person, project))
$$;

-- The waiting bundles that a person may adjudicate.
create function claimable_bundles(person bigint, project bigint) returns setof bundles language sql stable as $$
    select * from bundles where project_id = project and state = 'adjudication' and adjudicator_id is null
      and paper_id not in (select paper_id from ties where user_id = person and kind <> 'adjudicated')
      and paper_id not in (select withheld_papers(person))
$$;
