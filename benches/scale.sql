-- What months of work leave in a project whose bundles are all assigned: labels with their history, questions, reports,
-- claims and decisions. `unsubmitted` bundles stay with their annotators, and `waiting` ones in the queue.
create temporary table chosen as
    select b.id, project_id, row_number() over (order by b.id) - :unsubmitted as place
    from bundles b join projects p on p.id = project_id where slug = :'project' and state = 'labelling';
analyze chosen, assignments, bundles;

-- Both annotators find 4% of sentences deficient, and each 2% more. Checking keys row by row would take minutes.
set session_replication_role = replica;
with types as (select array_agg(key) as keys from error_types where project_id = (select min(project_id) from chosen)),
new as (
    insert into labels (assignment_id, segment_id, bundle_id, project_id, version, verdict, error_type, explanation, evidence,
                        unsure, question, bulk, guidelines_version)
    select a.id, s.id, a.bundle_id, a.project_id, 1, case when fault then 'deficient' else 'fine' end,
           case when fault then keys[1 + (case when own / 100 % 4 = 0 then own else common end) / 400 % cardinality(keys)] end,
           case when fault then 'The paper says otherwise in its second table, and again in the appendix.' else '' end, '[]',
           own % 2000 = 7, case when own % 2000 = 7 then 'Which type fits here?' else '' end, not fault, 1
    from (select a.* from assignments a join chosen c on c.id = a.bundle_id order by a.id) a, types,
         lateral (select id, hashtext(id::text) & 2147483647 as common, hashtext(id::text || a.user_id) & 2147483647 as own
                  from segments where bundle_id = a.bundle_id order by id) s,
         lateral (select common % 100 < 4 or own % 100 < 2 as fault) f
    returning *
)
insert into label_history table new;
reset session_replication_role;
analyze labels;

update assignments a set due_on = current_date - 3 from chosen c where c.id = a.bundle_id and place <= 0;
with submitted as (
    update assignments a set state = 'submitted', submitted_at = now() from chosen c where c.id = a.bundle_id and place > 0 returning a.*
), timed as (insert into workspaces (assignment_id, active_seconds) select id, 600 + random() * 5000 from submitted),
reported as (
    insert into reports (assignment_id, kind, review_id, segment_id, text)
    select a.id, 'segmentation', review_id, s.id, 'This is two sentences.'
    from submitted a, lateral (select * from segments where bundle_id = a.bundle_id limit 1) s where hashtext(a.id::text) % 20 = 0
)
insert into audit_log (project_id, user_id, paper_id, action) select project_id, user_id, paper_id, 'Submitted labels' from submitted;

create temporary table disputes as
    select c.id, segment_id, error_type from chosen c, lateral (
        select segment_id, max(error_type) as error_type from labels
        where assignment_id in (select id from assignments where bundle_id = c.id)
        group by 1 having min(coalesce(error_type, '')) <> max(coalesce(error_type, ''))
    ) d where place > 0;
with chairs as (select array_agg(distinct user_id) as ids from memberships where 'adjudicator' = any (roles))
update bundles b set state = 'adjudication', disputes = coalesce(counted.disputes, 0), locked = place > :waiting,
                     adjudicator_id = case when place > :waiting then ids[1 + place % cardinality(ids)] end
from chosen c left join (select id, count(*) as disputes from disputes group by 1) counted using (id), chairs
where c.id = b.id and place > 0;
insert into adjudications select adjudicator_id, id from bundles join chosen using (id) where locked;
insert into exposures select adjudicator_id, fingerprint from bundles b join chosen using (id) join reviews on bundle_id = b.id where locked
on conflict do nothing;
insert into decisions (bundle_id, segment_id, version, project_id, user_id, verdict, error_type, explanation, evidence, note)
select id, segment_id, 1, project_id, adjudicator_id, case when upheld then 'deficient' else 'fine' end, case when upheld then error_type end,
       case when upheld then 'The second table shows it.' else '' end, '[]', ''
from disputes join bundles using (id), lateral (select hashtext(segment_id::text) % 2 = 0 as upheld) ruling where locked;
analyze assignments, bundles, decisions;
