/* A data race, which ThreadSanitizer must report wherever it works. */
#include <pthread.h>

static void *count(void *total)
{
    ++*(int *)total;
    return NULL;
}

int main(void)
{
    int total = 0;
    pthread_t other;
    if (pthread_create(&other, NULL, count, &total) != 0)
        return 1;
    count(&total);
    return pthread_join(other, NULL);
}
