/* Leaving nothing half done when a signal ends the command. */
#pragma once

/* signals_remove_at_end() has a file or an empty folder removed when the command exits, and also
 * when a signal ends it. The path must last as long as the command. */
void signals_remove_at_end(const char *path);
/* signals_catch_bus_errors() makes a mapped file that shrinks end the command with a message. */
void signals_catch_bus_errors(void);
/* signals_defer() holds back the first SIGHUP, SIGINT or SIGTERM. A second one ends the command. */
void signals_defer(void);
/* signals_resume() undoes signals_defer(), and raises a signal that was held back. */
void signals_resume(void);
