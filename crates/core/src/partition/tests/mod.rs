mod calendars;
mod selections;
mod sets;
