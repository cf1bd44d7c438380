#ifndef MD_FORMAT_SCOPED_H
#define MD_FORMAT_SCOPED_H

/* Put before the type of an initialised local, to call end(&local) when its scope ends. */
#define MD_SCOPED_BY(end) __attribute__((cleanup(end)))

#endif
