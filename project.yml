title: "spacy-fewshot"
description: >
  Trains Ji and Kong's three stages and ProML on episodes. The defaults use the small sample in
  assets/; docs/training.md shows how to point the variables at real data and a GPU.

vars:
  # Paths may have spaces. Write them with forward slashes, on Windows too.
  # Labelled sentences in any format that we read, or published episode files.
  train: "assets/sample/train.txt"
  dev: "assets/sample/dev.txt"
  test: "assets/sample/test.txt"
  names: "assets/sample/names.json"
  ways: 3
  shots: 1
  train_episodes: 120
  dev_episodes: 10
  test_episodes: 10
  configs: "configs"
  encoder: "sentence-transformers/all-MiniLM-L6-v2"
  steps: 60
  eval_frequency: 30
  tune_steps: 20
  gpu_id: -1
  # One word. Runs with different names keep their corpora, pipelines and metrics apart.
  run: "sample"
  version: "0.1.0"
  few_nerd: "few-nerd"
  pretrain_data: "pretrain"
  pretrain_steps: 18000
  pretrain_device: "cpu"

directories: ["assets", "corpus", "training", "metrics", "packages"]

assets:
  - dest: "assets/few-nerd-episodes.zip"
    url: "https://cloud.tsinghua.edu.cn/f/56fb277d3fd2437a8ee3/?dl=1"
    description: "Few-NERD's official episodes (Ding et al. 2021, CC BY-SA 4.0)"
    extra: true

workflows:
  train: [convert, teacher, student, classifier, proml, assemble]
  all: [convert, teacher, student, classifier, proml, assemble, evaluate, package]

# Commands with quoted paths go through spacy_fewshot.unquote, since Windows keeps the quotes.
commands:
  - name: convert
    help: "Convert or sample episodes into DocBins"
    script:
      - >-
        python -m spacy_fewshot.unquote spacy_fewshot convert "${vars.train}" corpus/${vars.run}/train --episodes
        --ways ${vars.ways} --shots ${vars.shots} --count ${vars.train_episodes} --names "${vars.names}"
      - >-
        python -m spacy_fewshot.unquote spacy_fewshot convert "${vars.dev}" corpus/${vars.run}/dev --episodes
        --ways ${vars.ways} --shots ${vars.shots} --count ${vars.dev_episodes} --names "${vars.names}"
      - >-
        python -m spacy_fewshot.unquote spacy_fewshot convert "${vars.test}" corpus/${vars.run}/test --episodes
        --ways ${vars.ways} --shots ${vars.shots} --count ${vars.test_episodes} --names "${vars.names}"
    # The "/." stops the interpolation from joining bare variables into one string.
    deps: ["${vars.train}/.", "${vars.dev}/.", "${vars.test}/.", "${vars.names}/."]
    outputs: ["corpus/${vars.run}"]

  - name: teacher
    help: "Train the teacher span recognizer"
    script:
      - >-
        python -m spacy_fewshot.unquote spacy train "${vars.configs}/teacher.cfg" --output training/${vars.run}/teacher
        --paths.train corpus/${vars.run}/train --paths.dev corpus/${vars.run}/dev --paths.encoder "${vars.encoder}"
        --training.max_steps ${vars.steps} --training.eval_frequency ${vars.eval_frequency} --gpu-id ${vars.gpu_id}
    deps: ["${vars.configs}/teacher.cfg", "corpus/${vars.run}/train", "corpus/${vars.run}/dev"]
    outputs: ["training/${vars.run}/teacher/model-best"]

  - name: student
    help: "Train the student span recognizer"
    script:
      - >-
        python -m spacy_fewshot.unquote spacy train "${vars.configs}/student.cfg" --output training/${vars.run}/student
        --paths.train corpus/${vars.run}/train --paths.dev corpus/${vars.run}/dev --paths.encoder "${vars.encoder}"
        --training.max_steps ${vars.steps} --training.eval_frequency ${vars.eval_frequency} --gpu-id ${vars.gpu_id}
        --paths.teacher training/${vars.run}/teacher/model-best
    deps: ["${vars.configs}/student.cfg", "corpus/${vars.run}/train", "corpus/${vars.run}/dev", "training/${vars.run}/teacher/model-best"]
    outputs: ["training/${vars.run}/student/model-best"]

  - name: classifier
    help: "Train Prompt-ProtoNet"
    script:
      - >-
        python -m spacy_fewshot.unquote spacy train "${vars.configs}/classifier.cfg" --output training/${vars.run}/classifier
        --paths.train corpus/${vars.run}/train --paths.dev corpus/${vars.run}/dev --paths.encoder "${vars.encoder}"
        --training.max_steps ${vars.steps} --training.eval_frequency ${vars.eval_frequency} --gpu-id ${vars.gpu_id}
    deps: ["${vars.configs}/classifier.cfg", "corpus/${vars.run}/train", "corpus/${vars.run}/dev"]
    outputs: ["training/${vars.run}/classifier/model-best"]

  - name: proml
    help: "Train ProML"
    script:
      - >-
        python -m spacy_fewshot.unquote spacy train "${vars.configs}/proml.cfg" --output training/${vars.run}/proml
        --paths.train corpus/${vars.run}/train --paths.dev corpus/${vars.run}/dev --paths.encoder "${vars.encoder}"
        --training.max_steps ${vars.steps} --training.eval_frequency ${vars.eval_frequency} --gpu-id ${vars.gpu_id}
    deps: ["${vars.configs}/proml.cfg", "corpus/${vars.run}/train", "corpus/${vars.run}/dev"]
    outputs: ["training/${vars.run}/proml/model-best"]

  - name: assemble
    help: "Join the student and the classifier into one pipeline"
    script:
      - >-
        python -m spacy_fewshot papers assemble training/${vars.run}/three_stage --tune-steps ${vars.tune_steps}
        --recognizer training/${vars.run}/student/model-best --classifier training/${vars.run}/classifier/model-best
    deps: ["training/${vars.run}/student/model-best", "training/${vars.run}/classifier/model-best"]
    outputs: ["training/${vars.run}/three_stage"]

  - name: evaluate
    help: "Score both systems on the test episodes"
    script:
      - >-
        python -m spacy_fewshot papers episodes training/${vars.run}/three_stage corpus/${vars.run}/test
        --output metrics/${vars.run}/three_stage.json --gpu-id ${vars.gpu_id}
      - >-
        python -m spacy_fewshot papers episodes training/${vars.run}/proml/model-best corpus/${vars.run}/test
        --output metrics/${vars.run}/proml.json --gpu-id ${vars.gpu_id}
    deps: ["training/${vars.run}/three_stage", "training/${vars.run}/proml/model-best", "corpus/${vars.run}/test"]
    outputs: ["metrics/${vars.run}"]

  - name: package
    help: "Build a wheel of the three-stage pipeline"
    script:
      - >-
        python -m spacy package training/${vars.run}/three_stage packages
        --name fewshot_${vars.run} --version ${vars.version} --build wheel --force
    deps: ["training/${vars.run}/three_stage"]

  - name: few-nerd
    help: "Train and score the Few-NERD rows and ablations; run again to resume"
    script:
      - >-
        python -m spacy_fewshot.unquote benchmarks.papers few-nerd "${vars.few_nerd}" training/few-nerd metrics/few-nerd.jsonl
        --gpu-id ${vars.gpu_id} --configs configs/bert-base --encoder intfloat/e5-base-v2 --batch 2 --dev-count 100
        --choice-count 1000 --systems more_nouns --count 5000 --modes inter --steps 500
      - >-
        python -m spacy_fewshot.unquote benchmarks.papers few-nerd "${vars.few_nerd}" training/few-nerd metrics/few-nerd.jsonl
        --gpu-id ${vars.gpu_id} --configs configs/bert-base --encoder intfloat/e5-base-v2 --batch 2 --dev-count 100
        --choice-count 1000 --systems more_nouns --count 5000 --modes intra --steps 300
      - >-
        python -m spacy_fewshot.unquote benchmarks.papers few-nerd "${vars.few_nerd}" training/few-nerd metrics/few-nerd.jsonl
        --gpu-id ${vars.gpu_id} --systems three_stage,untuned,proml,b,span_softmax,made_up,made_up_tuned,ablations
    deps: ["${vars.few_nerd}/."]
    no_skip: true

  - name: pretrain
    help: "Train a checkpoint on the shipped one's encoder into training/pretrain; run again to resume"
    script:
      - >-
        python -m spacy_fewshot.unquote spacy_fewshot pretrain "${vars.pretrain_data}" training/pretrain
        --steps ${vars.pretrain_steps} --device ${vars.pretrain_device}
    deps: ["${vars.pretrain_data}/.", "configs/mixture.json"]
    no_skip: true
