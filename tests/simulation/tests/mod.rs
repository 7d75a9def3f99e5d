mod calls;
mod crashes;
mod sabotage;
mod seeds;
