mod crashes;
mod sabotage;
mod seeds;
