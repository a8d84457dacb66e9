select team, count(*) as people, max(id) as top from 'people' join 'teams.csv' using (id) where id > $least group by team
