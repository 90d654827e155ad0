# Snakemake loads this profile automatically, since it is next to the Snakefile.
force-use-threads: true # a job in its own process would spend a second on imports
scheduler: greedy
nolock: true # calslope uses an operating-system lock, which a killed run cannot leave behind
ignore-incomplete: true # calslope reruns each job whose outputs do not match its manifest
# A job's path holds the hash of its settings, inputs and code, so Snakemake needs no metadata.
rerun-triggers: [mtime]
drop-metadata: true
