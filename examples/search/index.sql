-- Gives each note that lacks one an embedding of its body. Run it again after adding notes.
--
--     nnl import hf:sentence-transformers/all-MiniLM-L6-v2 -o embedder.db
--     sqlite3 notes.db '.read notes.sql'
--     sqlite3 notes.db '.load libnnl_sqlite' '.read index.sql'
--
-- For a table of your own, first: ALTER TABLE notes ADD COLUMN embedding TEXT;

UPDATE notes SET embedding = nnl_run('embedder.db', body)
WHERE embedding IS NULL AND body IS NOT NULL;
