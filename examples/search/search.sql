-- The three notes that are closest in meaning to :query, once index.sql has run.
--
--     sqlite3 notes.db '.load libnnl_sqlite' ".parameter set :query 'baking bread'" \
--       '.read search.sql'
--
-- This model's embeddings have length 1, so the sum of their products is their cosine.

WITH query AS MATERIALIZED (
  SELECT key, value FROM json_each(nnl_run('embedder.db', :query))
)
SELECT round(sum(note.value * query.value), 3) AS likeness, notes.body
FROM notes
CROSS JOIN json_each(notes.embedding) AS note
CROSS JOIN query ON query.key = note.key
GROUP BY notes.id
ORDER BY likeness DESC
LIMIT 3;
