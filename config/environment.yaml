# What a step needs, for `snakemake --sdm conda`. Without that option, steps use the Python that runs Snakemake.
# provenance.json lists the versions beside Snakemake, not those of this environment.
channels:
  - conda-forge
dependencies:
  - python >=3.11
  - chardet >=7.4.3
  - imagecodecs >=2024.6.1
  - jinja2 >=3.1
  - jsonschema >=4.18
  - matplotlib-base >=3.9
  - nibabel >=5.2
  - numba >=0.60
  - numpy >=2.0
  - pandas >=2.2.2
  - pillow >=10.1
  - pyarrow >=16
  - pycocotools >=2.0.8
  - pydantic >=2.11
  - pydicom >=3.0.1
  - python-calamine >=0.3
  - python-docx >=1.1
  - pyyaml >=6
  - rich >=13
  - scikit-image >=0.24
  - scikit-learn >=1.5
  - scipy >=1.13
  - simpleitk >=2.3
  - tifffile >=2024.5.22
  - xlrd >=2.0.1
  - pip
  - pip: # conda-forge has no build of these that fits the rest
      - highdicom >=0.24
      - mapie >=1.6,<2
      - pynrrd >=1.1.1
