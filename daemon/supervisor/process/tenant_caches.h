/* A tenant's caches of compiled kernels, both chipd's own and the driver's.
 *
 * A spare is confined to its scratch folder before anyone knows its tenant. So the tenant's caches
 * are moved into that folder when the executor is assigned, and moved out when it ends. If several
 * workers serve one tenant at once, each executor gets a set of its own, which starts with links to
 * the others' kernels. The supervisor never reads what is in a cache.
 *
 *     CACHE/tenants/USER/HASH.N         a set at rest; HASH covers the label and the device
 *     CACHE/scratch/XXXXXX/home/cache   a set in use
 *     CACHE/scratch/XXXXXX/lender       a symbolic link to CACHE/tenants/USER/HASH, to return it to
 */
#pragma once

/* tenant_caches_move_in() moves a tenant's caches into a scratch folder. `user` is the user's
 * identity. If anything fails, the executor starts with empty caches. */
void tenant_caches_move_in(const char *scratch, const char *user, const char *label,
                           const char *device);

/* tenant_caches_move_out() moves them back. It does nothing if the folder holds no tenant's. */
void tenant_caches_move_out(const char *scratch);
