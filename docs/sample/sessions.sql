with gaps as (
    select c1, c2, c2 - lag(c2) over (partition by c1 order by c2) as gap from 'events.tsv'
), numbered as (
    select c1, c2, count(*) filter (where gap > interval 30 minute) over (partition by c1 order by c2) as session
    from gaps
)
select c1, min(c2), max(c2), count(*) from numbered group by c1, session
