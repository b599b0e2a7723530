# The image of cofferdam's pods. It is the system that each sandbox sees, so add your tools and agents.
# Put a cofferdam of your users' version beside this file. Without one, each start sends theirs.
FROM debian:stable-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --shell /bin/bash sandbox
COPY cofferdam /usr/local/bin/cofferdam
USER 1000
