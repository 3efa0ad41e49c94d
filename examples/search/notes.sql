-- A few notes to search. An embedding is a JSON array of numbers.

CREATE TABLE notes (id INTEGER PRIMARY KEY, body TEXT, embedding TEXT);

INSERT INTO notes (body) VALUES
  ('Knead the dough for ten minutes, then let it rise overnight.'),
  ('The train to the airport leaves every half hour from platform 4.'),
  ('Water the tomatoes in the evening, and pinch out the side shoots.'),
  ('The puppy needs her second vaccination in March.'),
  ('Back up the laptop before installing the update.'),
  ('Rent is due on the first of the month.');
