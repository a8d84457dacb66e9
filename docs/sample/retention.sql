with visits as (
    select "user", day, cast(date_trunc('week', min(day) over (partition by "user")) as date) as cohort
    from 'logins.csv'
)
select cohort, (day - cohort) // 7 as week, count(distinct "user") as users
from visits
group by 1, 2
