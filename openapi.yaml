openapi: 3.1.0
info:
  title: FairFundus
  summary: Glaucoma predictions from retina images, and audits of their fairness.
  description: "Send images to `POST /predict`, add labels with `POST /datasets/{dataset}/corrections` when they arrive, and\
    \ run\n`POST /audit`. A dataset is created by its first upload.\n\n- Status 200 means that the request is committed, and\
    \ repeating it stores nothing twice.\n- An error is RFC 9457 problem JSON. Branch on its `code`; `errors` has the rows,\
    \ files and fields at fault.\n- Retry 429 and 503 after `Retry-After` seconds. After 202, poll `Location`.\n- An unknown\
    \ or repeated parameter is an error. Numbers are fractions, never percent.\n- Once the service has API keys, send `Authorization:\
    \ Bearer KEY`. An operation names its scope. An audit\n  needs `write`, or `read` if it is not stored.\n"
  license:
    name: Apache-2.0
    identifier: Apache-2.0
  version: 0.1.0
paths:
  /predict:
    post:
      tags:
      - predictions
      summary: Predict
      description: Score one or more images, and store them in one transaction.
      operationId: predict
      requestBody:
        content:
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/ImagesForm'
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Predictions'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - key:
        - predict
      parameters:
      - $ref: '#/components/parameters/RequestId'
  /heat-map:
    post:
      tags:
      - predictions
      summary: Draw Heat Map
      description: 'Return a heat map: orange regions raise the score, and blue regions lower it. Nothing is stored.'
      operationId: draw_heat_map
      requestBody:
        content:
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/HeatMapForm'
        required: true
      responses:
        '200':
          description: The file, as image/png.
          content:
            application/octet-stream:
              schema:
                type: string
                format: binary
            image/png:
              schema:
                type: string
                format: binary
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - key:
        - predict
      parameters:
      - $ref: '#/components/parameters/RequestId'
  /embed:
    post:
      tags:
      - predictions
      summary: Embed
      description: Embed medical images of any modality for clustering, and store them in one transaction.
      operationId: embed
      requestBody:
        content:
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/ImagesForm'
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EmbeddedCases'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - key:
        - predict
      parameters:
      - $ref: '#/components/parameters/RequestId'
  /datasets/{dataset}/embeddings:
    post:
      tags:
      - predictions
      summary: Upload Embeddings
      description: Store external embeddings. Each is matched to a case by image name, or creates a new case.
      operationId: upload_embeddings
      security:
      - key:
        - write
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - $ref: '#/components/parameters/RequestId'
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/EmbeddingsForm'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/StoredEmbeddings'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '408':
          $ref: '#/components/responses/Problem408'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
    get:
      tags:
      - data sets
      summary: Download Embeddings
      description: Return the stored embeddings of one encoder, as a file that `POST` takes.
      operationId: download_embeddings
      security:
      - key:
        - read
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - name: encoder
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: 'Default: the one that a cluster run would use.'
          title: Encoder
        description: 'Default: the one that a cluster run would use.'
      - name: format
        in: query
        required: false
        schema:
          enum:
          - npz
          - parquet
          type: string
          default: npz
          title: Format
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: The file, as application/octet-stream.
          content:
            application/octet-stream:
              schema:
                type: string
                format: binary
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /datasets/{dataset}/rescore:
    post:
      tags:
      - predictions
      summary: Rescore
      description: Score a dataset with a model whose encoder has already embedded it. No upload is needed.
      operationId: rescore
      security:
      - key:
        - write
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - $ref: '#/components/parameters/RequestId'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ModelChoice'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Rescoring'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /models:
    get:
      tags:
      - predictions
      summary: List Models
      description: List the served models, their cards, and the device that each actually runs on.
      operationId: list_models
      security:
      - key: []
      parameters:
      - name: dataset
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            minLength: 1
            maxLength: 100
          - type: 'null'
          description: '`default` follows its policy. Default: as in `/predict`.'
          title: Dataset
        description: '`default` follows its policy. Default: as in `/predict`.'
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ServedModels'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /datasets:
    get:
      tags:
      - data sets
      summary: List Datasets
      description: List the datasets, oldest first.
      operationId: list_datasets
      security:
      - key:
        - read
      parameters:
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          description: The most items in a page.
          default: 100
          title: Limit
        description: The most items in a page.
      - name: cursor
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: The `next_cursor` of the previous page.
          title: Cursor
        description: The `next_cursor` of the previous page.
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_DatasetSummary_'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /datasets/{dataset}:
    get:
      tags:
      - data sets
      summary: Get Dataset
      description: Return a dataset's options and counts.
      operationId: get_dataset
      security:
      - key:
        - read
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DatasetSummary'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
    put:
      tags:
      - data sets
      summary: Configure Dataset
      description: Set a dataset's options, creating it if it is new. `scope_check` also applies to earlier predictions.
      operationId: configure_dataset
      security:
      - key:
        - write
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - $ref: '#/components/parameters/RequestId'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DatasetOptions'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DatasetSummary'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
    delete:
      tags:
      - erasure
      summary: Erase Dataset
      description: Erase a dataset permanently. Its audits keep their aggregates, except those of a single patient.
      operationId: erase_dataset
      security:
      - key:
        - admin
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Erasure'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /datasets/{dataset}/predictions:
    get:
      tags:
      - data sets
      summary: List Predictions
      description: List predictions with their case metadata, ordered by model version and then by upload.
      operationId: list_predictions
      security:
      - key:
        - read
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - name: model
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: A name, a version or `name@version`.
          title: Model
        description: A name, a version or `name@version`.
      - name: id
        in: query
        required: false
        schema:
          anyOf:
          - type: array
            items:
              type: string
            maxItems: 1000
          - type: 'null'
          description: Filter by case id.
          title: Id
        description: Filter by case id.
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          description: The most items in a page.
          default: 100
          title: Limit
        description: The most items in a page.
      - name: cursor
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: The `next_cursor` of the previous page.
          title: Cursor
        description: The `next_cursor` of the previous page.
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_ListedPrediction_'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /datasets/{dataset}/cases:
    get:
      tags:
      - data sets
      summary: List Cases
      description: List cases with their metadata in upload order, with or without a prediction.
      operationId: list_cases
      security:
      - key:
        - read
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - name: encoder
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: Filter by encoder name or id.
          title: Encoder
        description: Filter by encoder name or id.
      - name: has_thumbnail
        in: query
        required: false
        schema:
          anyOf:
          - type: boolean
          - type: 'null'
          description: Filter by whether a thumbnail is stored.
          title: Has Thumbnail
        description: Filter by whether a thumbnail is stored.
      - name: id
        in: query
        required: false
        schema:
          anyOf:
          - type: array
            items:
              type: string
            maxItems: 1000
          - type: 'null'
          description: Filter by case id.
          title: Id
        description: Filter by case id.
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          description: The most items in a page.
          default: 100
          title: Limit
        description: The most items in a page.
      - name: cursor
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: The `next_cursor` of the previous page.
          title: Cursor
        description: The `next_cursor` of the previous page.
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_ListedCase_'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /datasets/{dataset}/search:
    post:
      tags:
      - data sets
      summary: Search Cases
      description: Find cases by patient, image, status, decision and date. It is a POST so that no URL has a patient id.
      operationId: search_cases
      security:
      - key:
        - read
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - $ref: '#/components/parameters/RequestId'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SearchRequest'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_FoundCase_'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /datasets/{dataset}/cases/{id}:
    get:
      tags:
      - data sets
      summary: Get Case
      description: Return a case, its predictions, and the history of its label and attributes.
      operationId: get_case
      security:
      - key:
        - read
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CaseRecord'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
    delete:
      tags:
      - erasure
      summary: Erase Case
      description: Erase one case permanently, such as a misfiled image. The patient's other cases remain.
      operationId: erase_case
      security:
      - key:
        - admin
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Erasure'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /datasets/{dataset}/cases/{id}/thumbnail:
    get:
      tags:
      - data sets
      summary: Get Thumbnail
      description: Return the case's thumbnail, if its dataset stores thumbnails.
      operationId: get_thumbnail
      security:
      - key:
        - read
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: The file, as image/jpeg.
          content:
            application/octet-stream:
              schema:
                type: string
                format: binary
            image/jpeg:
              schema:
                type: string
                format: binary
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /datasets/{dataset}/corrections:
    post:
      tags:
      - data sets
      summary: Correct Cases
      description: Add, change or clear labels, patients, dates and attributes. Omitted fields are unchanged.
      operationId: correct_cases
      security:
      - key:
        - write
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - $ref: '#/components/parameters/RequestId'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CorrectionRequest'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Corrections'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /datasets/{dataset}/corrections/table:
    post:
      tags:
      - data sets
      summary: Correct Cases From Table
      description: Apply corrections from a table. An empty cell changes nothing.
      operationId: correct_cases_from_table
      security:
      - key:
        - write
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - $ref: '#/components/parameters/RequestId'
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/CorrectionForm'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Corrections'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /datasets/{dataset}/corrections/preview:
    post:
      tags:
      - data sets
      summary: Preview Correction Table
      description: List what a table of corrections would change, and the rows that it would reject. Nothing is stored.
      operationId: preview_correction_table
      security:
      - key:
        - read
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - $ref: '#/components/parameters/RequestId'
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/CorrectionForm'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CorrectionPreview'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /audit:
    post:
      tags:
      - audits
      summary: Audit
      description: Audit a dataset's predictions, a labelled batch of them, or an external model's scores.
      operationId: audit
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/AuditRequest'
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AuditRecord'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - key: []
      parameters:
      - $ref: '#/components/parameters/RequestId'
  /audit/series:
    post:
      tags:
      - audits
      summary: Audit Series
      description: Audit each ISO week, month or quarter, as one family of tests.
      operationId: audit_series
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SeriesRequest'
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SeriesRecord'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - key: []
      parameters:
      - $ref: '#/components/parameters/RequestId'
  /audit/compare:
    post:
      tags:
      - audits
      summary: Compare
      description: Compare two models on the same patients.
      operationId: compare
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ComparisonRequest'
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ComparisonRecord'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - key: []
      parameters:
      - $ref: '#/components/parameters/RequestId'
  /audit/table:
    post:
      tags:
      - audits
      summary: Audit Table
      description: Audit a table of scores and labels. Only the audited columns are stored.
      operationId: audit_table
      requestBody:
        content:
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/AuditForm'
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AuditRecord'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - key: []
      parameters:
      - $ref: '#/components/parameters/RequestId'
  /audit/series/table:
    post:
      tags:
      - audits
      summary: Audit Table Series
      description: Audit each ISO week, month or quarter of a table that has dates.
      operationId: audit_table_series
      requestBody:
        content:
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/SeriesForm'
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SeriesRecord'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - key: []
      parameters:
      - $ref: '#/components/parameters/RequestId'
  /audit/compare/table:
    post:
      tags:
      - audits
      summary: Compare Table
      description: Compare two score columns of a table.
      operationId: compare_table
      requestBody:
        content:
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/ComparisonForm'
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ComparisonRecord'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - key: []
      parameters:
      - $ref: '#/components/parameters/RequestId'
  /audits:
    get:
      tags:
      - audits
      summary: List Audits
      description: List audits, comparisons and series, newest first.
      operationId: list_audits
      security:
      - key:
        - read
      parameters:
      - name: dataset
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            minLength: 1
            maxLength: 100
          - type: 'null'
          title: Dataset
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          description: The most items in a page.
          default: 100
          title: Limit
        description: The most items in a page.
      - name: cursor
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: The `next_cursor` of the previous page.
          title: Cursor
        description: The `next_cursor` of the previous page.
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_AuditSummary_'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /audits/{id}:
    get:
      tags:
      - audits
      summary: Get Audit
      description: Return a stored audit, comparison or series. Later changes to its cases do not affect it.
      operationId: get_audit
      security:
      - key:
        - read
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                oneOf:
                - $ref: '#/components/schemas/AuditRecord'
                - $ref: '#/components/schemas/SeriesRecord'
                - $ref: '#/components/schemas/ComparisonRecord'
                discriminator:
                  propertyName: kind
                  mapping:
                    audit: '#/components/schemas/AuditRecord'
                    series: '#/components/schemas/SeriesRecord'
                    comparison: '#/components/schemas/ComparisonRecord'
                title: Response Get Audit
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /audits/{id}/rows:
    get:
      tags:
      - audits
      summary: Get Audit Rows
      description: Return the audit's input rows as a Parquet file. They include patient ids.
      operationId: get_audit_rows
      security:
      - key:
        - read
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: The file, as application/vnd.apache.parquet.
          content:
            application/octet-stream:
              schema:
                type: string
                format: binary
            application/vnd.apache.parquet:
              schema:
                type: string
                format: binary
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /audits/{id}/report:
    get:
      tags:
      - audits
      summary: Get Audit Report
      description: Return the audit's report as a self-contained HTML file that prints on A4.
      operationId: get_audit_report
      security:
      - key:
        - read
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
      - name: mask
        in: query
        required: false
        schema:
          type: boolean
          description: Mask counts of 7 patients or fewer, and round the rest.
          default: true
          title: Mask
        description: Mask counts of 7 patients or fewer, and round the rest.
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: Successful Response
          content:
            text/html:
              schema:
                type: string
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /audits/{id}/tables:
    get:
      tags:
      - audits
      summary: Get Audit Tables
      description: Return the report's tables as CSV or as an Excel workbook.
      operationId: get_audit_tables
      security:
      - key:
        - read
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
      - name: format
        in: query
        required: false
        schema:
          enum:
          - csv
          - xlsx
          type: string
          default: csv
          title: Format
      - name: mask
        in: query
        required: false
        schema:
          type: boolean
          description: Mask counts of 7 patients or fewer, and round the rest.
          default: true
          title: Mask
        description: Mask counts of 7 patients or fewer, and round the rest.
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: The file, as text/csv or application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.
          content:
            application/octet-stream:
              schema:
                type: string
                format: binary
            text/csv:
              schema:
                type: string
                format: binary
            application/vnd.openxmlformats-officedocument.spreadsheetml.sheet:
              schema:
                type: string
                format: binary
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /tables/preview:
    post:
      tags:
      - audits
      summary: Preview Table
      description: 'Show how a table''s columns would be parsed, as scores, a manifest or corrections. Nothing is stored.


        It needs the scope `write`. For a manifest, `predict` is enough.'
      operationId: preview_table
      requestBody:
        content:
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/PreviewForm'
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TablePreview'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - key: []
      parameters:
      - $ref: '#/components/parameters/RequestId'
  /datasets/{dataset}/policy:
    put:
      tags:
      - monitoring
      summary: Set Policy
      description: Set the model and thresholds of later predictions and audits. Stored predictions keep their decisions.
      operationId: set_policy
      security:
      - key:
        - write
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - $ref: '#/components/parameters/RequestId'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PolicyRequest'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Policy'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
    get:
      tags:
      - monitoring
      summary: Get Policy
      description: Return the policy that applies.
      operationId: get_policy
      security:
      - key:
        - read
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Policy'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /datasets/{dataset}/policy/preview:
    post:
      tags:
      - monitoring
      summary: Preview Policy
      description: Return the thresholds that a policy would have, and their trade-off. Nothing is stored.
      operationId: preview_policy
      security:
      - key:
        - read
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - $ref: '#/components/parameters/RequestId'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PolicyRequest'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PolicyDefinition'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /datasets/{dataset}/policy/versions:
    get:
      tags:
      - monitoring
      summary: List Policies
      description: List every version of the policy, newest first.
      operationId: list_policies
      security:
      - key:
        - read
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          description: The most items in a page.
          default: 100
          title: Limit
        description: The most items in a page.
      - name: cursor
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: The `next_cursor` of the previous page.
          title: Cursor
        description: The `next_cursor` of the previous page.
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Policy_'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /datasets/{dataset}/drift:
    get:
      tags:
      - monitoring
      summary: Get Drift
      description: Test each period's images, scores and statuses against earlier periods. It needs no labels.
      operationId: get_drift
      security:
      - key:
        - read
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - name: period
        in: query
        required: false
        schema:
          enum:
          - week
          - month
          - quarter
          type: string
          default: month
          title: Period
      - name: reference_to
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          description: 'The reference is the periods that start by this day. Default: all earlier periods that did not shift.'
          title: Reference To
        description: 'The reference is the periods that start by this day. Default: all earlier periods that did not shift.'
      - name: date_from
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          description: Use images dated on or after this day.
          title: Date From
        description: Use images dated on or after this day.
      - name: date_to
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          description: Use images dated on or before this day.
          title: Date To
        description: Use images dated on or before this day.
      - name: max_rows_per_patient
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          description: The most cases without a patient id that one patient can have.
          default: 2
          title: Max Rows Per Patient
        description: The most cases without a patient id that one patient can have.
      - name: model
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: 'A name, a version or `name@version`. Default: the policy''s, or the only one.'
          title: Model
        description: 'A name, a version or `name@version`. Default: the policy''s, or the only one.'
      - name: encoder
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: Check only this encoder's embeddings.
          title: Encoder
        description: Check only this encoder's embeddings.
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DatasetDrift'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /clusters/{dataset}:
    get:
      tags:
      - clusters
      summary: Get Clusters
      description: Return the current clusters, starting the default run if there is none. Poll until the status is 200.
      operationId: get_clusters
      security:
      - key:
        - read
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - name: run_id
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: 'Default: the current run.'
          title: Run Id
        description: 'Default: the current run.'
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Clusters'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '202':
          description: The run has not finished.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RunState'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
            Location:
              $ref: '#/components/headers/Location'
            Retry-After:
              $ref: '#/components/headers/Retry-After'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
    post:
      tags:
      - clusters
      summary: Start Run
      description: Start a run, which becomes the current one.
      operationId: start_run
      security:
      - key:
        - write
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - $ref: '#/components/parameters/RequestId'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ClusterRequest'
              default:
                seed: 0
                method: split-kmeans
                perplexity: 30.0
                iterations: 750
                min_clusters: 15
                max_clusters: 25
      responses:
        '202':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RunState'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
            Location:
              $ref: '#/components/headers/Location'
            Retry-After:
              $ref: '#/components/headers/Retry-After'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /clusters/{dataset}/runs:
    get:
      tags:
      - clusters
      summary: List Runs
      description: List every run and its progress, without starting one.
      operationId: list_runs
      security:
      - key:
        - read
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RunList'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /clusters/{dataset}/runs/{id}/cancel:
    post:
      tags:
      - clusters
      summary: Cancel Run
      description: Cancel a queued or running run. The previous run becomes the current one.
      operationId: cancel_run
      security:
      - key:
        - write
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RunState'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /clusters/{dataset}/assign:
    post:
      tags:
      - clusters
      summary: Assign New Cases
      description: Assign the cases added after a run to its clusters. Cluster ids do not change.
      operationId: assign_new_cases
      security:
      - key:
        - write
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - name: run_id
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: 'Default: the current run.'
          title: Run Id
        description: 'Default: the current run.'
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Assignment'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /clusters/{dataset}/members:
    get:
      tags:
      - clusters
      summary: List Members
      description: List each case's cluster and map coordinates.
      operationId: list_members
      security:
      - key:
        - read
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - name: run_id
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: 'Default: the current run.'
          title: Run Id
        description: 'Default: the current run.'
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          description: The most items in a page.
          default: 100
          title: Limit
        description: The most items in a page.
      - name: cursor
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: The `next_cursor` of the previous page.
          title: Cursor
        description: The `next_cursor` of the previous page.
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Member_'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /clusters/{dataset}/sample:
    get:
      tags:
      - clusters
      summary: Draw Sample
      description: Return a balanced subset with sampling weights. The CSV is a manifest. `fraction=1` returns every case.
      operationId: draw_sample
      security:
      - key:
        - read
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - name: seed
        in: query
        required: false
        schema:
          type: integer
          minimum: 0
          exclusiveMaximum: 4294967296
          default: 0
          title: Seed
      - name: fraction
        in: query
        required: false
        schema:
          type: number
          maximum: 1
          exclusiveMinimum: 0
          default: 0.3
          title: Fraction
      - name: rule
        in: query
        required: false
        schema:
          enum:
          - density
          - fill
          - paper
          type: string
          description: 'density: favour the rarer side of each split in the embeddings. paper: draw equally from each cluster,
            so the subset may be smaller. fill: the same, but large clusters compensate for small ones.'
          default: density
          title: Rule
        description: 'density: favour the rarer side of each split in the embeddings. paper: draw equally from each cluster,
          so the subset may be smaller. fill: the same, but large clusters compensate for small ones.'
      - name: run_id
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: 'Default: the latest run that finished.'
          title: Run Id
        description: 'Default: the latest run that finished.'
      - name: format
        in: query
        required: false
        schema:
          enum:
          - json
          - csv
          type: string
          default: json
          title: Format
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BalancedSubset'
            text/csv: {}
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /clusters/{dataset}/sample/table:
    get:
      tags:
      - clusters
      summary: Draw Sample Table
      description: Return the subset as CSV, as `format=csv` does. A generated client parses only one media type for each
        call.
      operationId: draw_sample_table
      security:
      - key:
        - read
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - name: seed
        in: query
        required: false
        schema:
          type: integer
          minimum: 0
          exclusiveMaximum: 4294967296
          default: 0
          title: Seed
      - name: fraction
        in: query
        required: false
        schema:
          type: number
          maximum: 1
          exclusiveMinimum: 0
          default: 0.3
          title: Fraction
      - name: rule
        in: query
        required: false
        schema:
          enum:
          - density
          - fill
          - paper
          type: string
          description: 'density: favour the rarer side of each split in the embeddings. paper: draw equally from each cluster,
            so the subset may be smaller. fill: the same, but large clusters compensate for small ones.'
          default: density
          title: Rule
        description: 'density: favour the rarer side of each split in the embeddings. paper: draw equally from each cluster,
          so the subset may be smaller. fill: the same, but large clusters compensate for small ones.'
      - name: run_id
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: 'Default: the latest run that finished.'
          title: Run Id
        description: 'Default: the latest run that finished.'
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: The file, as text/csv.
          content:
            application/octet-stream:
              schema:
                type: string
                format: binary
            text/csv:
              schema:
                type: string
                format: binary
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /clusters/{dataset}/map:
    get:
      tags:
      - clusters
      summary: Get Map
      description: Return the map's points with their scores, labels and attributes, for plotting.
      operationId: get_map
      security:
      - key:
        - read
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - name: run_id
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: 'Default: the current run.'
          title: Run Id
        description: 'Default: the current run.'
      - name: model
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: 'The model whose scores to show. Default: the latest.'
          title: Model
        description: 'The model whose scores to show. Default: the latest.'
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ClusterMap'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /clusters/{dataset}/report:
    get:
      tags:
      - clusters
      summary: Get Cluster Report
      description: Return an HTML report of the map, cluster composition and subset balance. It identifies no case.
      operationId: get_cluster_report
      security:
      - key:
        - read
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - name: run_id
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: 'Default: the current run.'
          title: Run Id
        description: 'Default: the current run.'
      - name: model
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: 'The model whose scores to show. Default: the latest.'
          title: Model
        description: 'The model whose scores to show. Default: the latest.'
      - name: mask
        in: query
        required: false
        schema:
          type: boolean
          description: Mask counts of 7 patients or fewer, and round the rest.
          default: true
          title: Mask
        description: Mask counts of 7 patients or fewer, and round the rest.
      - $ref: '#/components/parameters/RequestId'
      responses:
        '200':
          description: Successful Response
          content:
            text/html:
              schema:
                type: string
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /clusters/{dataset}/hidden-failures:
    post:
      tags:
      - clusters
      summary: Find Hidden Failure
      description: Search the embeddings for a slice where the model performs poorly, and test it on held-out patients.
      operationId: find_hidden_failure
      security:
      - key:
        - read
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - $ref: '#/components/parameters/RequestId'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/HiddenFailureRequest'
              default:
                seed: 0
                one_row_per_patient: false
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/HiddenFailure'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /clusters/{dataset}/hidden-failures/table:
    post:
      tags:
      - clusters
      summary: Download Hidden Failure
      description: Repeat the search, and return the slice's cases as a manifest, whatever the verdict.
      operationId: download_hidden_failure
      security:
      - key:
        - read
      parameters:
      - name: dataset
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 100
          title: Dataset
      - $ref: '#/components/parameters/RequestId'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/HiddenFailureRequest'
              default:
                seed: 0
                one_row_per_patient: false
      responses:
        '200':
          description: The file, as text/csv.
          content:
            application/octet-stream:
              schema:
                type: string
                format: binary
            text/csv:
              schema:
                type: string
                format: binary
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
  /erasures:
    post:
      tags:
      - erasure
      summary: Erase Patients
      description: Erase patients permanently. Their ids are sent in the body, so that no URL or log contains one.
      operationId: erase_patients
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ErasureRequest'
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Erasure'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - key:
        - admin
      parameters:
      - $ref: '#/components/parameters/RequestId'
  /livez:
    get:
      tags:
      - health
      summary: Check Alive
      description: Check that the process responds.
      operationId: check_alive
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
      parameters:
      - $ref: '#/components/parameters/RequestId'
  /readyz:
    get:
      tags:
      - health
      summary: Check Ready
      description: Check that the models are loaded, the database is reachable and the disks have free space.
      operationId: check_ready
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
      parameters:
      - $ref: '#/components/parameters/RequestId'
  /metrics:
    get:
      tags:
      - health
      summary: Get Metrics
      description: Return this process's Prometheus metrics, which cover all datasets.
      operationId: get_metrics
      responses:
        '200':
          description: Successful Response
          content:
            text/plain:
              schema:
                type: string
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - key:
        - read
      parameters:
      - $ref: '#/components/parameters/RequestId'
components:
  schemas:
    Adjusted:
      properties:
        covariates:
          items:
            type: string
          type: array
          title: Covariates
        verdict:
          type: string
          enum:
          - disparity
          - within_margin
          - inconclusive
          - exploratory
          title: Verdict
        summary:
          type: string
          title: Summary
        auc_gap:
          $ref: '#/components/schemas/AdjustedGap'
        tpr_gap:
          $ref: '#/components/schemas/AdjustedGap'
        fpr_gap:
          $ref: '#/components/schemas/AdjustedGap'
        groups:
          additionalProperties:
            $ref: '#/components/schemas/AdjustedGroup'
          type: object
          title: Groups
        worse_off:
          items:
            $ref: '#/components/schemas/Finding'
          type: array
          title: Worse Off
        strata_without_overlap:
          items:
            type: string
          type: array
          title: Strata Without Overlap
          description: Covariate values with rows that are not compared.
      type: object
      required:
      - covariates
      - verdict
      - summary
      - auc_gap
      - tpr_gap
      - fpr_gap
      - groups
      - strata_without_overlap
      title: Adjusted
      description: An attribute's gaps after standardization. It explains the plain verdict, and does not replace it.
    AdjustedGap:
      properties:
        value:
          anyOf:
          - type: number
          - type: 'null'
          title: Value
        ci:
          anyOf:
          - prefixItems:
            - type: number
            - type: number
            type: array
            maxItems: 2
            minItems: 2
          - type: 'null'
          title: Ci
        reason:
          anyOf:
          - type: string
          - type: 'null'
          title: Reason
        chance:
          anyOf:
          - type: number
          - type: 'null'
          title: Chance
          description: The gap's mean if no true disparity exists.
        p_value:
          anyOf:
          - type: number
          - type: 'null'
          title: P Value
          description: Corrected for this gap's pairs of groups.
        p_adjusted:
          anyOf:
          - type: number
          - type: 'null'
          title: P Adjusted
          description: Corrected over the whole audit or series.
        highest:
          anyOf:
          - type: string
          - type: 'null'
          title: Highest
          description: The group with the largest value.
        lowest:
          anyOf:
          - type: string
          - type: 'null'
          title: Lowest
          description: The group with the smallest value.
        left_out:
          items:
            type: string
          type: array
          title: Left Out
          description: Groups that lack the metric.
        explained_share:
          anyOf:
          - type: number
          - type: 'null'
          title: Explained Share
          description: 'The fraction of the plain gap that the covariates account for: 1 if it vanishes, and negative if it
            widens. Null unless the plain gap is significant.'
      type: object
      title: AdjustedGap
      description: A gap between groups that are standardized to one mix of the covariates.
    AdjustedGroup:
      properties:
        auc:
          $ref: '#/components/schemas/Estimate'
        sensitivity:
          $ref: '#/components/schemas/Estimate'
        specificity:
          $ref: '#/components/schemas/Estimate'
        overlap:
          type: number
          title: Overlap
          description: The fraction of its rows in strata that the groups share; the lower of the two classes'.
      type: object
      required:
      - auc
      - sensitivity
      - specificity
      - overlap
      title: AdjustedGroup
      description: One group's metrics at the common mix of the covariates.
    Assignment:
      properties:
        run_id:
          type: string
          title: Run Id
        assigned:
          type: integer
          title: Assigned
          description: Cases added to the run's clusters or to its noise.
        without_embedding:
          type: integer
          title: Without Embedding
          description: Cases not assigned, for lack of an embedding by the run's encoder.
        out_of_scope:
          type: integer
          title: Out Of Scope
          description: Cases not assigned, because they are out of scope.
        warnings:
          items:
            type: string
          type: array
          title: Warnings
      type: object
      required:
      - run_id
      - assigned
      - without_embedding
      - out_of_scope
      - warnings
      title: Assignment
    AttributeAudit:
      properties:
        verdict:
          type: string
          enum:
          - disparity
          - within_margin
          - inconclusive
          - exploratory
          title: Verdict
        summary:
          type: string
          title: Summary
        missing:
          type: integer
          title: Missing
          description: Used rows that lack this attribute.
        missing_patients:
          anyOf:
          - type: number
          - type: 'null'
          title: Missing Patients
          description: Their patients, counted as `least_patients` is.
        small_groups:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          title: Small Groups
          description: Groups with too few patients of a class to judge.
        groups:
          additionalProperties:
            $ref: '#/components/schemas/Performance'
          type: object
          title: Groups
        es_auc:
          $ref: '#/components/schemas/Estimate'
        mad:
          $ref: '#/components/schemas/Gap'
        auc_gap:
          $ref: '#/components/schemas/Gap'
        tpr_gap:
          $ref: '#/components/schemas/Gap'
        fpr_gap:
          $ref: '#/components/schemas/Gap'
        deodds:
          $ref: '#/components/schemas/Gap'
        dpd:
          $ref: '#/components/schemas/Gap'
        precision_disparity:
          $ref: '#/components/schemas/Gap'
        findings:
          items:
            $ref: '#/components/schemas/Finding'
          type: array
          title: Findings
          description: The ten strongest disparities, and all of `worse_off`.
        worse_off:
          items:
            $ref: '#/components/schemas/Finding'
          type: array
          title: Worse Off
          description: The strongest finding for every group and metric that has one.
        missing_group:
          anyOf:
          - $ref: '#/components/schemas/Performance'
          - type: 'null'
          description: The rows that lack this attribute, if enough to judge. Findings name it `(missing)`.
        provisional_verdict:
          anyOf:
          - type: string
            enum:
            - disparity
            - within_margin
            - inconclusive
            - exploratory
          - type: 'null'
          title: Provisional Verdict
          description: The verdict if a patient has at most two rows, when only missing patient ids prevent it.
        provisional_findings:
          items:
            $ref: '#/components/schemas/Finding'
          type: array
          title: Provisional Findings
          description: Its `worse_off`.
        calibration_finding:
          anyOf:
          - $ref: '#/components/schemas/CalibrationFinding'
          - type: 'null'
        adequacy:
          anyOf:
          - type: string
            enum:
            - met
            - below
            - inconclusive
          - type: 'null'
          title: Adequacy
          description: The worst of its groups'.
        adjusted:
          anyOf:
          - $ref: '#/components/schemas/Adjusted'
          - type: 'null'
          description: Set if `adjust_for` names another attribute.
        patients_needed:
          items:
            $ref: '#/components/schemas/PatientsNeeded'
          type: array
          title: Patients Needed
        sweep:
          items:
            $ref: '#/components/schemas/SweepPoint'
          type: array
          title: Sweep
      type: object
      required:
      - verdict
      - summary
      - missing
      - groups
      - es_auc
      - mad
      - auc_gap
      - tpr_gap
      - fpr_gap
      - deodds
      - dpd
      - precision_disparity
      title: AttributeAudit
      description: The groups of one attribute and the gaps between them.
    AttributeChange:
      properties:
        summary:
          type: string
          title: Summary
        groups:
          additionalProperties:
            $ref: '#/components/schemas/PerformanceChange'
          type: object
          title: Groups
        es_auc:
          $ref: '#/components/schemas/Change'
        mad:
          $ref: '#/components/schemas/Change'
        auc_gap:
          $ref: '#/components/schemas/Change'
        tpr_gap:
          $ref: '#/components/schemas/Change'
        fpr_gap:
          $ref: '#/components/schemas/Change'
        deodds:
          $ref: '#/components/schemas/Change'
        dpd:
          $ref: '#/components/schemas/Change'
        precision_disparity:
          $ref: '#/components/schemas/Change'
      type: object
      required:
      - summary
      - groups
      - es_auc
      - mad
      - auc_gap
      - tpr_gap
      - fpr_gap
      - deodds
      - dpd
      - precision_disparity
      title: AttributeChange
      description: The changes in one attribute's gaps between two models.
    AttributeMakeUp:
      properties:
        n_patients:
          type: integer
          title: N Patients
          description: Patients whose value is known.
        shares:
          additionalProperties:
            type: number
          type: object
          title: Shares
          description: Of those patients, by group.
        clusters:
          items:
            $ref: '#/components/schemas/ClusterMakeUp'
          type: array
          title: Clusters
        purity:
          anyOf:
          - $ref: '#/components/schemas/Tracking'
          - type: 'null'
          description: The fraction with their cluster's most frequent value.
        cramers_v:
          anyOf:
          - $ref: '#/components/schemas/Tracking'
          - type: 'null'
          description: From 0 (no association) to 1.
        p_value:
          anyOf:
          - type: number
          - type: 'null'
          title: P Value
          description: "Of Cram\xE9r's V, by permutation. Cases with no patient id count as pairs of eyes."
        reason:
          anyOf:
          - type: string
          - type: 'null'
          title: Reason
          description: Why the three statistics are null.
      type: object
      required:
      - n_patients
      - shares
      - clusters
      title: AttributeMakeUp
      description: The distribution of one attribute over the clusters. Each patient counts once; noise is one more cluster.
    Audit:
      properties:
        n:
          type: integer
          title: N
        n_patients:
          anyOf:
          - type: integer
          - type: 'null'
          title: N Patients
        verdict:
          type: string
          enum:
          - disparity
          - within_margin
          - inconclusive
          - exploratory
          title: Verdict
        adequacy:
          anyOf:
          - type: string
            enum:
            - met
            - below
            - inconclusive
          - type: 'null'
          title: Adequacy
          description: The worst of `overall` and of the groups.
        has_labels:
          type: boolean
          title: Has Labels
          description: If false, there is no verdict on accuracy.
          default: true
        summary:
          type: string
          title: Summary
        verification_bias:
          type: boolean
          title: Verification Bias
        overall:
          $ref: '#/components/schemas/Performance'
        attributes:
          additionalProperties:
            $ref: '#/components/schemas/AttributeAudit'
          type: object
          title: Attributes
        threshold:
          type: number
          title: Threshold
        threshold_source:
          type: string
          enum:
          - given
          - model
          - policy
          - policy_by_group
          - assumed
          - target_sensitivity
          - target_specificity
          title: Threshold Source
        threshold_assumed:
          type: boolean
          title: Threshold Assumed
        threshold_optimistic:
          type: boolean
          title: Threshold Optimistic
          description: The threshold was chosen on the audited rows.
        rows:
          $ref: '#/components/schemas/RowAccount'
        input_warnings:
          items:
            type: string
            enum:
            - reversed
            - dominant_patient
            - binary_scores
            - perfect_separation
            - row_thresholds
            - shared_images
          type: array
          title: Input Warnings
          description: Signs of a mistake in the input. `notes` explains each.
        notes:
          items:
            type: string
          type: array
          title: Notes
        settings:
          $ref: '#/components/schemas/AuditSettings'
        sweep:
          items:
            $ref: '#/components/schemas/OperatingPoint'
          type: array
          title: Sweep
      type: object
      required:
      - n
      - n_patients
      - verdict
      - summary
      - verification_bias
      - overall
      - attributes
      - threshold
      - threshold_source
      - threshold_assumed
      - threshold_optimistic
      - rows
      - notes
      - settings
      - sweep
      title: Audit
      description: A model's per-group performance and gaps, with intervals, tests and verdicts.
    AuditForm:
      properties:
        by:
          title: By
          description: Such as `race,sex` or `race*sex`.
          items:
            type: string
            maxLength: 10000
          type: array
          maxItems: 50
        threshold:
          title: Threshold
          description: 'A decision is positive when score >= threshold. Default: the model''s threshold, or else 0.5 for scores
            between 0 and 1.'
          type: number
        margin:
          type: number
          exclusiveMaximum: 1.0
          minimum: 0.001
          title: Margin
          description: The smallest gap in AUC, sensitivity or specificity that matters, as a fraction.
          default: 0.05
        one_row_per_patient:
          type: boolean
          title: One Row Per Patient
          description: Rows with no patient id are all different patients. The same as max_rows_per_patient=1.
          default: false
        max_rows_per_patient:
          title: Max Rows Per Patient
          description: The most rows without a patient id that one patient can have, such as 2 for both eyes. By default it
            is unknown, and a verdict must hold even if such rows are all one patient's.
          type: integer
          maximum: 1000.0
          minimum: 1.0
        unit:
          type: string
          enum:
          - image
          - patient
          title: Unit
          description: '`patient` audits one row per patient, with the highest score and label.'
          default: image
        min_sensitivity:
          title: Min Sensitivity
          description: The lowest acceptable value, as a fraction. It sets `adequacy`, overall and for each group.
          type: number
          exclusiveMaximum: 1.0
          exclusiveMinimum: 0.0
        min_specificity:
          title: Min Specificity
          description: The lowest acceptable value, as a fraction. It sets `adequacy`, overall and for each group.
          type: number
          exclusiveMaximum: 1.0
          exclusiveMinimum: 0.0
        min_auc:
          title: Min Auc
          description: The lowest acceptable value, as a fraction. It sets `adequacy`, overall and for each group.
          type: number
          exclusiveMaximum: 1.0
          exclusiveMinimum: 0.0
        adjust_for:
          items:
            type: string
            maxLength: 10000
          type: array
          maxItems: 5
          title: Adjust For
          description: Covariates, such as `camera,age`.
        seed:
          type: integer
          exclusiveMaximum: 9.223372036854776e+18
          minimum: 0.0
          title: Seed
          description: Random seed for each gap's `chance`.
          default: 0
        bands:
          additionalProperties:
            items:
              type: number
            type: array
            maxItems: 99
            minItems: 1
          propertyNames:
            maxLength: 10000
          type: object
          title: Bands
          description: 'Increasing cut points for numeric attributes, such as {"age": [50, 70]}. A band includes its lower
            cut point.'
        target_sensitivity:
          title: Target Sensitivity
          description: Use the highest threshold that reaches this sensitivity.
          type: number
          maximum: 1.0
          exclusiveMinimum: 0.0
        target_specificity:
          title: Target Specificity
          description: Use the lowest threshold that reaches this specificity.
          type: number
          maximum: 1.0
          exclusiveMinimum: 0.0
        labelling_ignored_model:
          type: boolean
          title: Labelling Ignored Model
          description: The model's output did not influence which cases were labelled, so the test for verification bias is
            skipped.
          default: false
        where:
          additionalProperties:
            items:
              type: string
              maxLength: 10000
            type: array
            maxItems: 1000
            minItems: 1
          propertyNames:
            maxLength: 10000
          type: object
          title: Where
          description: 'Keep only these groups, such as {"site": ["North"]}. Case-insensitive.'
        date_from:
          title: Date From
          description: Keep images dated on or after this day.
          type: string
          format: date
        date_to:
          title: Date To
          description: Keep images dated on or before this day.
          type: string
          format: date
        store:
          title: Store
          description: 'Keep the result, and a batch''s labels, which needs the scope `write`. With false, `read` is enough.
            Default: true, except for a key with only `read` that sends no rows.'
          type: boolean
        file:
          type: string
          format: binary
          contentMediaType: application/octet-stream
          title: File
          description: 'A table (CSV, TSV, xlsx, Parquet or JSON Lines) with a row for each image: `score`, `label`, `patient_id`,
            attributes and, for a series, `date`. For example:


            ```

            score,label,patient_id,sex,age

            0.82,1,P-0042,female,67

            ```'
        dataset:
          title: Dataset
          description: The dataset to store the audit under.
          type: string
          maxLength: 100
          minLength: 1
        missing_values:
          title: Missing Values
          description: More values that mean missing, such as `999`. Separate several with commas.
          type: string
          maxLength: 10000
        literal_values:
          title: Literal Values
          description: Values that do not mean missing, such as `NA`. Separate several with commas.
          type: string
          maxLength: 10000
        score_column:
          title: Score Column
          description: The column of model scores.
          type: string
          maxLength: 10000
        label_column:
          title: Label Column
          description: The column of true labels.
          type: string
          maxLength: 10000
        patient_column:
          title: Patient Column
          description: The column of patient ids.
          type: string
          maxLength: 10000
        image_column:
          title: Image Column
          description: The column of image file names.
          type: string
          maxLength: 10000
        date_column:
          title: Date Column
          description: The column with each image's date.
          type: string
          maxLength: 10000
        predicted_class_column:
          title: Predicted Class Column
          description: The column of predicted classes, if each score is the confidence in that class.
          type: string
          maxLength: 10000
        image_prefix:
          title: Image Prefix
          description: A directory to remove from the start of each image name in the table.
          type: string
          maxLength: 10000
        positive_label:
          title: Positive Label
          description: The label value that means glaucoma. Separate several with commas.
          type: string
          maxLength: 10000
        negative_label:
          title: Negative Label
          description: The label value that means no glaucoma. Separate several with commas.
          type: string
          maxLength: 10000
        ignored_label:
          title: Ignored Label
          description: A label value, such as `suspect`, whose rows are excluded from audits and training. Separate several
            with commas.
          type: string
          maxLength: 10000
        empty_label:
          title: Empty Label
          description: 'What an empty label cell means. Default: the row is unlabelled.'
          type: string
          enum:
          - negative
          - positive
        date_order:
          title: Date Order
          description: Whether 01/02/2024 has the day first (`dmy`) or the month first (`mdy`).
          type: string
          enum:
          - dmy
          - mdy
        sheet:
          title: Sheet
          description: The sheet to read, in a workbook with several.
          type: string
          maxLength: 10000
        encoding:
          title: Encoding
          description: 'A text file''s encoding, such as `gbk`. Default: UTF-8, UTF-16 or Windows-1252.'
          type: string
          maxLength: 10000
      additionalProperties: false
      type: object
      required:
      - file
      title: AuditForm
    AuditRecord:
      properties:
        id:
          type: string
          title: Id
          description: A hash of the rows, settings and result. A repeated request has the same id.
        dataset:
          anyOf:
          - type: string
          - type: 'null'
          title: Dataset
        warning:
          anyOf:
          - type: string
          - type: 'null'
          title: Warning
          description: Set if a model has no validation. A comparison's names the model.
        columns:
          items:
            $ref: '#/components/schemas/ColumnReading'
          type: array
          title: Columns
          description: How each column of a table was parsed.
        source_file:
          anyOf:
          - type: string
          - type: 'null'
          title: Source File
          description: The name of the uploaded table that a stored record was first computed from.
        table_notes:
          items:
            type: string
          type: array
          title: Table Notes
          description: What was left out of the table or reinterpreted, and why.
          default: []
        trained_on:
          $ref: '#/components/schemas/TrainedOn'
          default:
            rows: 0
            patients: 0
        cluster_run:
          anyOf:
          - type: string
          - type: 'null'
          title: Cluster Run
          description: The run that defines the attribute `cluster`.
        policy_version:
          anyOf:
          - type: integer
          - type: 'null'
          title: Policy Version
          description: The dataset's policy at the time, if it is for an audited model.
        erased_rows:
          type: integer
          title: Erased Rows
          description: Rows erased later. The statistics still include all but `recomputed_without`.
          default: 0
        recomputed_without:
          type: integer
          title: Recomputed Without
          description: Erased rows without which the statistics were recomputed, because a small group exposed them.
          default: 0
        stored:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Stored
          description: False if the service did not keep this result, so that `id` cannot be fetched. Otherwise absent.
        rejected:
          anyOf:
          - items:
              $ref: '#/components/schemas/ErrorDetail'
            type: array
          - type: 'null'
          title: Rejected
          description: 'Only in the response to a batch with `on_error=skip`: the problems of the skipped rows.'
        model:
          anyOf:
          - type: string
          - type: 'null'
          title: Model
          description: Null for external scores.
        model_version:
          anyOf:
          - type: string
          - type: 'null'
          title: Model Version
        n:
          type: integer
          title: N
        n_patients:
          anyOf:
          - type: integer
          - type: 'null'
          title: N Patients
        verdict:
          type: string
          enum:
          - disparity
          - within_margin
          - inconclusive
          - exploratory
          title: Verdict
        adequacy:
          anyOf:
          - type: string
            enum:
            - met
            - below
            - inconclusive
          - type: 'null'
          title: Adequacy
          description: The worst of `overall` and of the groups.
        has_labels:
          type: boolean
          title: Has Labels
          description: If false, there is no verdict on accuracy.
          default: true
        summary:
          type: string
          title: Summary
        verification_bias:
          type: boolean
          title: Verification Bias
        overall:
          $ref: '#/components/schemas/Performance'
        attributes:
          additionalProperties:
            $ref: '#/components/schemas/AttributeAudit'
          type: object
          title: Attributes
        threshold:
          type: number
          title: Threshold
        threshold_source:
          type: string
          enum:
          - given
          - model
          - policy
          - policy_by_group
          - assumed
          - target_sensitivity
          - target_specificity
          title: Threshold Source
        threshold_assumed:
          type: boolean
          title: Threshold Assumed
        threshold_optimistic:
          type: boolean
          title: Threshold Optimistic
          description: The threshold was chosen on the audited rows.
        rows:
          $ref: '#/components/schemas/RowAccount'
        input_warnings:
          items:
            type: string
            enum:
            - reversed
            - dominant_patient
            - binary_scores
            - perfect_separation
            - row_thresholds
            - shared_images
          type: array
          title: Input Warnings
          description: Signs of a mistake in the input. `notes` explains each.
        notes:
          items:
            type: string
          type: array
          title: Notes
        settings:
          $ref: '#/components/schemas/AuditSettings'
        sweep:
          items:
            $ref: '#/components/schemas/OperatingPoint'
          type: array
          title: Sweep
        kind:
          type: string
          const: audit
          title: Kind
          default: audit
      type: object
      required:
      - id
      - dataset
      - warning
      - columns
      - model
      - model_version
      - n
      - n_patients
      - verdict
      - summary
      - verification_bias
      - overall
      - attributes
      - threshold
      - threshold_source
      - threshold_assumed
      - threshold_optimistic
      - rows
      - notes
      - settings
      - sweep
      title: AuditRecord
    AuditRequest:
      properties:
        by:
          anyOf:
          - items:
              type: string
              maxLength: 10000
            type: array
            maxItems: 50
          - type: 'null'
          title: By
          description: 'Attributes to audit. "race*sex" is an intersection. Default: all but "cluster".'
        threshold:
          anyOf:
          - type: number
          - type: 'null'
          title: Threshold
          description: 'A decision is positive when score >= threshold. Default: the model''s threshold, or else 0.5 for scores
            between 0 and 1.'
        margin:
          type: number
          exclusiveMaximum: 1.0
          minimum: 0.001
          title: Margin
          description: The smallest gap in AUC, sensitivity or specificity that matters, as a fraction.
          default: 0.05
        one_row_per_patient:
          type: boolean
          title: One Row Per Patient
          description: Rows with no patient id are all different patients. The same as max_rows_per_patient=1.
          default: false
        max_rows_per_patient:
          anyOf:
          - type: integer
            maximum: 1000.0
            minimum: 1.0
          - type: 'null'
          title: Max Rows Per Patient
          description: The most rows without a patient id that one patient can have, such as 2 for both eyes. By default it
            is unknown, and a verdict must hold even if such rows are all one patient's.
        unit:
          type: string
          enum:
          - image
          - patient
          title: Unit
          description: '`patient` audits one row per patient, with the highest score and label.'
          default: image
        min_sensitivity:
          anyOf:
          - type: number
            exclusiveMaximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Min Sensitivity
          description: The lowest acceptable value, as a fraction. It sets `adequacy`, overall and for each group.
        min_specificity:
          anyOf:
          - type: number
            exclusiveMaximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Min Specificity
          description: The lowest acceptable value, as a fraction. It sets `adequacy`, overall and for each group.
        min_auc:
          anyOf:
          - type: number
            exclusiveMaximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Min Auc
          description: The lowest acceptable value, as a fraction. It sets `adequacy`, overall and for each group.
        adjust_for:
          items:
            type: string
            maxLength: 10000
          type: array
          maxItems: 5
          title: Adjust For
          description: Covariates, such as ["camera"], on which each attribute's gaps are also standardized.
        seed:
          type: integer
          exclusiveMaximum: 9.223372036854776e+18
          minimum: 0.0
          title: Seed
          description: Random seed for each gap's `chance`.
          default: 0
        bands:
          additionalProperties:
            items:
              type: number
            type: array
            maxItems: 99
            minItems: 1
          propertyNames:
            maxLength: 10000
          type: object
          title: Bands
          description: 'Increasing cut points for numeric attributes, such as {"age": [50, 70]}. A band includes its lower
            cut point.'
        target_sensitivity:
          anyOf:
          - type: number
            maximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Target Sensitivity
          description: Use the highest threshold that reaches this sensitivity.
        target_specificity:
          anyOf:
          - type: number
            maximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Target Specificity
          description: Use the lowest threshold that reaches this specificity.
        labelling_ignored_model:
          type: boolean
          title: Labelling Ignored Model
          description: The model's output did not influence which cases were labelled, so the test for verification bias is
            skipped.
          default: false
        where:
          additionalProperties:
            items:
              type: string
              maxLength: 10000
            type: array
            maxItems: 1000
            minItems: 1
          propertyNames:
            maxLength: 10000
          type: object
          title: Where
          description: 'Keep only these groups, such as {"site": ["North"]}. Case-insensitive.'
        date_from:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          title: Date From
          description: Keep images dated on or after this day.
        date_to:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          title: Date To
          description: Keep images dated on or before this day.
        on_error:
          type: string
          enum:
          - abort
          - skip
          title: On Error
          description: If a row is invalid, matches no case or conflicts, `abort` stores nothing. `skip` stores the other
            rows, and lists the problems in `rejected`.
          default: abort
        store:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Store
          description: 'Keep the result, and a batch''s labels, which needs the scope `write`. With false, `read` is enough.
            Default: true, except for a key with only `read` that sends no rows.'
        missing_values:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Missing Values
          description: More values that mean missing, such as `999`. Separate several with commas.
        literal_values:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Literal Values
          description: Values that do not mean missing, such as `NA`. Separate several with commas.
        dataset:
          anyOf:
          - type: string
            maxLength: 100
            minLength: 1
          - type: 'null'
          title: Dataset
          description: 'The dataset to audit (default: `default`), or to store an audit of external scores under.'
        model:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Model
          description: A name, a version or `name@version`.
        rows:
          anyOf:
          - items:
              $ref: '#/components/schemas/AuditRow'
            type: array
          - type: 'null'
          title: Rows
          description: 'Default: all the dataset''s predictions.'
      additionalProperties: false
      type: object
      title: AuditRequest
      examples:
      - by:
        - sex
        - age
        - race*sex
        dataset: clinic
      - dataset: clinic
        rows:
        - attributes:
            sex: female
          image: 0_left.jpg
          label: 1
      - rows:
        - label: 1
          patient_id: p1
          score: 0.82
        - label: 0
          patient_id: p2
          score: 0.11
    AuditRow:
      properties:
        id:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Id
          description: The `id` of a prediction.
        image:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Image
          description: The uploaded file's name, if only one case has it.
        label:
          anyOf:
          - type: string
            maxLength: 10000
          - type: boolean
          - type: integer
          - type: number
          - type: 'null'
          title: Label
          description: 1, `yes` or true for glaucoma; 0, `no` or false for none.
        patient_id:
          anyOf:
          - type: string
            maxLength: 10000
          - type: integer
          - type: 'null'
          title: Patient Id
        eye:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Eye
          description: '`left`, `right` or `both`; the same as `attributes.eye`. With `patient_id`, it names all photographs
            of that eye at one visit. If there are several visits, `date` chooses one.'
        date:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Date
          description: The day of the photograph, such as 2025-01-31.
        attributes:
          anyOf:
          - additionalProperties:
              anyOf:
              - type: string
                maxLength: 10000
              - type: boolean
              - type: integer
              - type: number
              - type: 'null'
            propertyNames:
              maxLength: 10000
            type: object
          - type: 'null'
          title: Attributes
        score:
          anyOf:
          - type: number
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Score
      additionalProperties: false
      type: object
      title: AuditRow
      description: A stored prediction, by `id`, `image`, or `patient_id` and `eye`; or an external model's `score`.
    AuditSettings:
      properties:
        by:
          anyOf:
          - items:
              type: string
            type: array
            maxItems: 50
          - type: 'null'
          title: By
          description: 'Attributes to audit. "race*sex" is an intersection. Default: all but "cluster".'
        threshold:
          anyOf:
          - type: number
          - type: 'null'
          title: Threshold
          description: 'A decision is positive when score >= threshold. Default: the model''s threshold, or else 0.5 for scores
            between 0 and 1.'
        margin:
          type: number
          exclusiveMaximum: 1.0
          minimum: 0.001
          title: Margin
          description: The smallest gap in AUC, sensitivity or specificity that matters, as a fraction.
          default: 0.05
        one_row_per_patient:
          type: boolean
          title: One Row Per Patient
          description: Rows with no patient id are all different patients. The same as max_rows_per_patient=1.
          default: false
        max_rows_per_patient:
          anyOf:
          - type: integer
            maximum: 1000.0
            minimum: 1.0
          - type: 'null'
          title: Max Rows Per Patient
          description: The most rows without a patient id that one patient can have, such as 2 for both eyes. By default it
            is unknown, and a verdict must hold even if such rows are all one patient's.
        unit:
          type: string
          enum:
          - image
          - patient
          title: Unit
          description: '`patient` audits one row per patient, with the highest score and label.'
          default: image
        min_sensitivity:
          anyOf:
          - type: number
            exclusiveMaximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Min Sensitivity
          description: The lowest acceptable value, as a fraction. It sets `adequacy`, overall and for each group.
        min_specificity:
          anyOf:
          - type: number
            exclusiveMaximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Min Specificity
          description: The lowest acceptable value, as a fraction. It sets `adequacy`, overall and for each group.
        min_auc:
          anyOf:
          - type: number
            exclusiveMaximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Min Auc
          description: The lowest acceptable value, as a fraction. It sets `adequacy`, overall and for each group.
        adjust_for:
          items:
            type: string
          type: array
          maxItems: 5
          title: Adjust For
          description: Covariates, such as ["camera"], on which each attribute's gaps are also standardized.
        seed:
          type: integer
          exclusiveMaximum: 9.223372036854776e+18
          minimum: 0.0
          title: Seed
          description: Random seed for each gap's `chance`.
          default: 0
        bands:
          additionalProperties:
            items:
              type: number
            type: array
            maxItems: 99
            minItems: 1
          type: object
          title: Bands
          description: 'Increasing cut points for numeric attributes, such as {"age": [50, 70]}. A band includes its lower
            cut point.'
        target_sensitivity:
          anyOf:
          - type: number
            maximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Target Sensitivity
          description: Use the highest threshold that reaches this sensitivity.
        target_specificity:
          anyOf:
          - type: number
            maximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Target Specificity
          description: Use the lowest threshold that reaches this specificity.
        labelling_ignored_model:
          type: boolean
          title: Labelling Ignored Model
          description: The model's output did not influence which cases were labelled, so the test for verification bias is
            skipped.
          default: false
        where:
          additionalProperties:
            items:
              type: string
            type: array
            maxItems: 1000
            minItems: 1
          type: object
          title: Where
          description: 'Keep only these groups, such as {"site": ["North"]}. Case-insensitive.'
        date_from:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          title: Date From
          description: Keep images dated on or after this day.
        date_to:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          title: Date To
          description: Keep images dated on or before this day.
      additionalProperties: false
      type: object
      title: AuditSettings
      description: The settings of an audit, a comparison or a series.
    AuditSummary:
      properties:
        id:
          type: string
          title: Id
        kind:
          type: string
          enum:
          - audit
          - comparison
          - series
          title: Kind
        dataset:
          anyOf:
          - type: string
          - type: 'null'
          title: Dataset
        verdict:
          anyOf:
          - type: string
            enum:
            - disparity
            - within_margin
            - inconclusive
            - exploratory
          - type: 'null'
          title: Verdict
          description: Null for a comparison.
        created_at:
          type: string
          format: date-time
          title: Created At
        external:
          type: boolean
          title: External
          description: The scores came from outside; `dataset` is only where it is filed.
        source_file:
          anyOf:
          - type: string
          - type: 'null'
          title: Source File
          description: The name of the uploaded table.
        models:
          items:
            type: string
          type: array
          title: Models
          description: The model, or a comparison's baseline and candidate.
        attributes:
          items:
            type: string
          type: array
          title: Attributes
          description: The audited attributes.
        filters:
          anyOf:
          - type: string
          - type: 'null'
          title: Filters
          description: A sentence that names the filters, if there are any.
      type: object
      required:
      - id
      - kind
      - dataset
      - verdict
      - created_at
      - external
      - source_file
      - models
      - attributes
      - filters
      title: AuditSummary
    Balance:
      properties:
        whole_shares:
          additionalProperties:
            type: number
          type: object
          title: Whole Shares
        subset_shares:
          additionalProperties:
            type: number
          type: object
          title: Subset Shares
        whole_gap:
          type: number
          title: Whole Gap
        subset_gap:
          type: number
          title: Subset Gap
        random_gap:
          type: number
          title: Random Gap
          description: The mean over random draws of the same size.
        random_range:
          prefixItems:
          - type: number
          - type: number
          type: array
          maxItems: 2
          minItems: 2
          title: Random Range
          description: Holds 95% of the random draws' gaps.
        random_as_balanced:
          type: number
          title: Random As Balanced
          description: The share of random draws with a gap no larger.
      type: object
      required:
      - whole_shares
      - subset_shares
      - whole_gap
      - subset_gap
      - random_gap
      - random_range
      - random_as_balanced
      title: Balance
      description: One attribute in a subset. A gap is the largest group's share of the cases minus the smallest's.
    BalancedSubset:
      properties:
        n:
          type: integer
          title: N
        fraction:
          type: number
          title: Fraction
          description: The share of the cases that was drawn.
        clusters:
          items:
            $ref: '#/components/schemas/ClusterQuota'
          type: array
          title: Clusters
        balance:
          additionalProperties:
            $ref: '#/components/schemas/Balance'
          type: object
          title: Balance
          description: For each attribute known on some of the subset.
        notes:
          items:
            type: string
          type: array
          title: Notes
        run_id:
          type: string
          title: Run Id
        items:
          items:
            $ref: '#/components/schemas/Drawn'
          type: array
          title: Items
      type: object
      required:
      - n
      - fraction
      - clusters
      - balance
      - notes
      - run_id
      - items
      title: BalancedSubset
    Calibration:
      properties:
        intercept:
          $ref: '#/components/schemas/Estimate'
        slope:
          $ref: '#/components/schemas/Estimate'
        observed_expected:
          $ref: '#/components/schemas/Estimate'
        brier:
          $ref: '#/components/schemas/Estimate'
        curve:
          items:
            $ref: '#/components/schemas/CalibrationPoint'
          type: array
          title: Curve
      type: object
      required:
      - intercept
      - slope
      - observed_expected
      - brier
      title: Calibration
      description: How well scores estimate risks. It is valid only at this sample's prevalence.
    CalibrationFinding:
      properties:
        highest:
          type: string
          title: Highest
          description: The group whose risk the scores understate most, or overstate least.
        lowest:
          type: string
          title: Lowest
        highest_value:
          type: number
          title: Highest Value
        lowest_value:
          type: number
          title: Lowest Value
        ratio:
          type: number
          title: Ratio
        p_adjusted:
          type: number
          title: P Adjusted
      type: object
      required:
      - highest
      - lowest
      - highest_value
      - lowest_value
      - ratio
      - p_adjusted
      title: CalibrationFinding
      description: A significant difference between two groups in observed over expected positives.
    CalibrationPoint:
      properties:
        n:
          type: integer
          title: N
        mean_score:
          type: number
          title: Mean Score
        observed:
          type: number
          title: Observed
      type: object
      required:
      - n
      - mean_score
      - observed
      title: CalibrationPoint
      description: One bin of a calibration curve.
    Card:
      properties:
        provenance:
          $ref: '#/components/schemas/Provenance'
        prompts:
          anyOf:
          - $ref: '#/components/schemas/Prompts'
          - type: 'null'
        threshold:
          anyOf:
          - type: number
            maximum: 1.0
            minimum: 0.0
          - type: 'null'
          title: Threshold
          description: Null for an embedding-only model.
        validation:
          anyOf:
          - $ref: '#/components/schemas/Validation'
          - type: 'null'
        speed:
          anyOf:
          - $ref: '#/components/schemas/Speed'
          - type: 'null'
      additionalProperties: false
      type: object
      required:
      - provenance
      title: Card
      description: A model's provenance, threshold and validation results.
    CaseRecord:
      properties:
        content_hash:
          type: string
          title: Content Hash
          description: The SHA-256 of the file.
        patient_id:
          anyOf:
          - type: string
          - type: 'null'
          title: Patient Id
        label:
          anyOf:
          - type: integer
          - type: 'null'
          title: Label
        date:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          title: Date
        arrival_date:
          type: string
          format: date
          title: Arrival Date
          description: The day, in UTC, on which it was stored. Series and date filters use it if `date` is null.
        attributes:
          additionalProperties:
            type: string
          type: object
          title: Attributes
        id:
          type: string
          title: Id
        image:
          type: string
          title: Image
        predictions:
          items:
            $ref: '#/components/schemas/Prediction'
          type: array
          title: Predictions
        history:
          items:
            $ref: '#/components/schemas/HistoryEntry'
          type: array
          title: History
          description: Every added, changed or cleared value, oldest first.
      type: object
      required:
      - content_hash
      - patient_id
      - label
      - date
      - arrival_date
      - attributes
      - id
      - image
      - predictions
      - history
      title: CaseRecord
    Change:
      properties:
        value:
          anyOf:
          - type: number
          - type: 'null'
          title: Value
        ci:
          anyOf:
          - prefixItems:
            - type: number
            - type: number
            type: array
            maxItems: 2
            minItems: 2
          - type: 'null'
          title: Ci
        reason:
          anyOf:
          - type: string
          - type: 'null'
          title: Reason
        baseline:
          anyOf:
          - type: number
          - type: 'null'
          title: Baseline
        candidate:
          anyOf:
          - type: number
          - type: 'null'
          title: Candidate
        direction:
          type: string
          enum:
          - better
          - worse
          - unclear
          title: Direction
          description: Unclear unless the interval excludes zero.
      type: object
      required:
      - baseline
      - candidate
      - direction
      title: Change
      description: The candidate's value minus the baseline's, on the same patients.
    ClusterMakeUp:
      properties:
        cluster:
          type: integer
          title: Cluster
        n_patients:
          type: number
          title: N Patients
          description: Patients whose value is known.
        shares:
          additionalProperties:
            type: number
          type: object
          title: Shares
          description: Of those patients, by group; empty if there are none.
      type: object
      required:
      - cluster
      - n_patients
      - shares
      title: ClusterMakeUp
      description: The distribution of one attribute in one cluster, or in the noise.
    ClusterMap:
      properties:
        run_id:
          type: string
          title: Run Id
        total:
          type: integer
          title: Total
          description: The run's cases. Above 25,000, points are a random sample.
        model:
          anyOf:
          - type: string
          - type: 'null'
          title: Model
          description: The model that produced `score`.
        threshold:
          anyOf:
          - type: number
          - type: 'null'
          title: Threshold
          description: Null if the policy has a threshold for each group.
        warning:
          anyOf:
          - type: string
          - type: 'null'
          title: Warning
        id:
          items:
            type: string
          type: array
          title: Id
        image:
          items:
            type: string
          type: array
          title: Image
        cluster:
          items:
            type: integer
          type: array
          title: Cluster
        x:
          items:
            type: number
          type: array
          title: X
        y:
          items:
            type: number
          type: array
          title: Y
        label:
          items:
            anyOf:
            - type: integer
            - type: 'null'
          type: array
          title: Label
        score:
          items:
            anyOf:
            - type: number
            - type: 'null'
          type: array
          title: Score
        status:
          items:
            anyOf:
            - type: string
            - type: 'null'
          type: array
          title: Status
          description: As in a prediction. Only a case that is `ok` has a decision.
        decision:
          items:
            anyOf:
            - type: boolean
            - type: 'null'
          type: array
          title: Decision
          description: Whether the case is flagged at its current threshold.
        attributes:
          additionalProperties:
            $ref: '#/components/schemas/MapAttribute'
          type: object
          title: Attributes
      type: object
      required:
      - run_id
      - total
      - model
      - threshold
      - warning
      - id
      - image
      - cluster
      - x
      - y
      - label
      - score
      - status
      - decision
      - attributes
      title: ClusterMap
      description: Every list has one element for each point.
    ClusterQuota:
      properties:
        cluster:
          type: integer
          title: Cluster
        size:
          type: integer
          title: Size
        drawn:
          type: integer
          title: Drawn
      type: object
      required:
      - cluster
      - size
      - drawn
      title: ClusterQuota
      description: The number of cases that one cluster, or the noise, contributes to a subset.
    ClusterRequest:
      properties:
        seed:
          type: integer
          exclusiveMaximum: 4294967296.0
          minimum: 0.0
          title: Seed
          default: 0
        method:
          type: string
          enum:
          - split-kmeans
          - tsne-dbscan
          title: Method
          default: split-kmeans
        subsamples:
          anyOf:
          - type: integer
            maximum: 20.0
            minimum: 2.0
          - type: 'null'
          title: Subsamples
          description: 'Reruns on 80% of the patients, for stability. Default: 5, or 2 for tsne-dbscan.'
        clusters:
          anyOf:
          - type: integer
            maximum: 100.0
            minimum: 2.0
          - type: 'null'
          title: Clusters
          description: 'split-kmeans. Default: sqrt(patients / 8), at most 20.'
        perplexity:
          type: number
          maximum: 100.0
          minimum: 2.0
          title: Perplexity
          description: tsne-dbscan.
          default: 30
        iterations:
          type: integer
          maximum: 5000.0
          minimum: 250.0
          title: Iterations
          description: tsne-dbscan.
          default: 750
        eps:
          anyOf:
          - type: number
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Eps
          description: tsne-dbscan. Searched for when null.
        min_samples:
          anyOf:
          - type: integer
            maximum: 10000.0
            minimum: 2.0
          - type: 'null'
          title: Min Samples
          description: tsne-dbscan. Searched for when null.
        min_clusters:
          type: integer
          maximum: 100.0
          minimum: 1.0
          title: Min Clusters
          description: 'tsne-dbscan: the search''s range.'
          default: 15
        max_clusters:
          type: integer
          maximum: 100.0
          minimum: 1.0
          title: Max Clusters
          description: 'tsne-dbscan: the search''s range.'
          default: 25
        encoder:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Encoder
          description: 'Default: an embedding-only encoder that has half the cases, or else the most used.'
      additionalProperties: false
      type: object
      title: ClusterRequest
      examples:
      - seed: 1
      - eps: 3
        method: tsne-dbscan
        min_samples: 40
    ClusterSettings:
      properties:
        seed:
          type: integer
          exclusiveMaximum: 4294967296.0
          minimum: 0.0
          title: Seed
          default: 0
        method:
          type: string
          enum:
          - split-kmeans
          - tsne-dbscan
          title: Method
          default: split-kmeans
        subsamples:
          anyOf:
          - type: integer
            maximum: 20.0
            minimum: 2.0
          - type: 'null'
          title: Subsamples
          description: 'Reruns on 80% of the patients, for stability. Default: 5, or 2 for tsne-dbscan.'
        clusters:
          anyOf:
          - type: integer
            maximum: 100.0
            minimum: 2.0
          - type: 'null'
          title: Clusters
          description: 'split-kmeans. Default: sqrt(patients / 8), at most 20.'
        perplexity:
          type: number
          maximum: 100.0
          minimum: 2.0
          title: Perplexity
          description: tsne-dbscan.
          default: 30
        iterations:
          type: integer
          maximum: 5000.0
          minimum: 250.0
          title: Iterations
          description: tsne-dbscan.
          default: 750
        eps:
          anyOf:
          - type: number
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Eps
          description: tsne-dbscan. Searched for when null.
        min_samples:
          anyOf:
          - type: integer
            maximum: 10000.0
            minimum: 2.0
          - type: 'null'
          title: Min Samples
          description: tsne-dbscan. Searched for when null.
        min_clusters:
          type: integer
          maximum: 100.0
          minimum: 1.0
          title: Min Clusters
          description: 'tsne-dbscan: the search''s range.'
          default: 15
        max_clusters:
          type: integer
          maximum: 100.0
          minimum: 1.0
          title: Max Clusters
          description: 'tsne-dbscan: the search''s range.'
          default: 25
      additionalProperties: false
      type: object
      title: ClusterSettings
      description: Clustering settings. Setting a parameter of the other method is an error, not a silent no-op.
    Clusters:
      properties:
        run_id:
          type: string
          title: Run Id
        status:
          type: string
          enum:
          - queued
          - running
          - done
          - failed
          - cancelled
          title: Status
        method:
          type: string
          enum:
          - split-kmeans
          - tsne-dbscan
          title: Method
        encoder:
          type: string
          title: Encoder
        stage:
          anyOf:
          - type: string
          - type: 'null'
          title: Stage
          description: The worker's current step.
        progress:
          type: number
          title: Progress
          description: The completed fraction, from 0 to 1.
        error:
          anyOf:
          - type: string
          - type: 'null'
          title: Error
        created_at:
          type: string
          format: date-time
          title: Created At
        settings:
          $ref: '#/components/schemas/ClusterSettings'
          description: The requested settings, with the method's choices filled in.
        n:
          type: integer
          title: N
        n_patients:
          type: integer
          title: N Patients
          description: Distinct patients. An image without a patient id counts as one.
        unassigned:
          type: integer
          title: Unassigned
          description: Cases in no cluster.
        mapped_patients:
          type: integer
          title: Mapped Patients
          description: Other patients get the coordinates of their nearest neighbour.
        agreement:
          anyOf:
          - type: number
          - type: 'null'
          title: Agreement
          description: Adjusted Rand index between reruns on 80% of the patients. Null with under two clusters.
        clusters:
          items:
            $ref: '#/components/schemas/ProxyGroup'
          type: array
          title: Clusters
        notes:
          items:
            type: string
          type: array
          title: Notes
          description: They include the `warnings`.
        warnings:
          items:
            type: string
          type: array
          title: Warnings
          description: The cases that are left out, and any reason to run again.
        stale:
          type: boolean
          title: Stale
          description: Whether cases were added after the run and are not yet assigned.
        new_cases:
          type: integer
          title: New Cases
        assignable:
          type: integer
          title: Assignable
          description: The new cases that have an embedding by the run's encoder.
        out_of_scope:
          type: integer
          title: Out Of Scope
          description: Cases excluded because they are not retina photographs.
        without_embedding:
          type: integer
          title: Without Embedding
          description: Cases excluded for lack of an embedding by the run's encoder.
        attributes:
          additionalProperties:
            $ref: '#/components/schemas/AttributeMakeUp'
          type: object
          title: Attributes
          description: Their composition. They are not run inputs.
      type: object
      required:
      - run_id
      - status
      - method
      - encoder
      - stage
      - progress
      - error
      - created_at
      - settings
      - n
      - n_patients
      - unassigned
      - mapped_patients
      - agreement
      - clusters
      - notes
      - warnings
      - stale
      - new_cases
      - assignable
      - out_of_scope
      - without_embedding
      - attributes
      title: Clusters
      description: A finished run. Its counts of cases and patients are current.
    ColumnReading:
      properties:
        name:
          type: string
          title: Name
          description: The column's name in the file.
        role:
          type: string
          enum:
          - id
          - image
          - patient_id
          - label
          - date
          - score
          - other_score
          - status
          - threshold
          - predicted_class
          - attribute
          - provenance
          - left_out
          title: Role
          description: What the column was used as.
        attribute:
          anyOf:
          - type: string
          - type: 'null'
          title: Attribute
          description: The attribute's name, if it is one.
        read_as:
          anyOf:
          - type: string
          - type: 'null'
          title: Read As
          description: 'How its values were read: `yes = 1, no = 0`.'
      type: object
      required:
      - name
      - role
      title: ColumnReading
      description: How one column of the user's table was read.
    ComparisonForm:
      properties:
        by:
          title: By
          description: Such as `race,sex` or `race*sex`.
          items:
            type: string
            maxLength: 10000
          type: array
          maxItems: 50
        threshold:
          title: Threshold
          description: 'A decision is positive when score >= threshold. Default: the model''s threshold, or else 0.5 for scores
            between 0 and 1.'
          type: number
        margin:
          type: number
          exclusiveMaximum: 1.0
          minimum: 0.001
          title: Margin
          description: The smallest gap in AUC, sensitivity or specificity that matters, as a fraction.
          default: 0.05
        one_row_per_patient:
          type: boolean
          title: One Row Per Patient
          description: Rows with no patient id are all different patients. The same as max_rows_per_patient=1.
          default: false
        max_rows_per_patient:
          title: Max Rows Per Patient
          description: The most rows without a patient id that one patient can have, such as 2 for both eyes. By default it
            is unknown, and a verdict must hold even if such rows are all one patient's.
          type: integer
          maximum: 1000.0
          minimum: 1.0
        unit:
          type: string
          enum:
          - image
          - patient
          title: Unit
          description: '`patient` audits one row per patient, with the highest score and label.'
          default: image
        min_sensitivity:
          title: Min Sensitivity
          description: The lowest acceptable value, as a fraction. It sets `adequacy`, overall and for each group.
          type: number
          exclusiveMaximum: 1.0
          exclusiveMinimum: 0.0
        min_specificity:
          title: Min Specificity
          description: The lowest acceptable value, as a fraction. It sets `adequacy`, overall and for each group.
          type: number
          exclusiveMaximum: 1.0
          exclusiveMinimum: 0.0
        min_auc:
          title: Min Auc
          description: The lowest acceptable value, as a fraction. It sets `adequacy`, overall and for each group.
          type: number
          exclusiveMaximum: 1.0
          exclusiveMinimum: 0.0
        adjust_for:
          items:
            type: string
            maxLength: 10000
          type: array
          maxItems: 5
          title: Adjust For
          description: Covariates, such as `camera,age`.
        seed:
          type: integer
          exclusiveMaximum: 9.223372036854776e+18
          minimum: 0.0
          title: Seed
          description: Random seed for each gap's `chance`.
          default: 0
        bands:
          additionalProperties:
            items:
              type: number
            type: array
            maxItems: 99
            minItems: 1
          propertyNames:
            maxLength: 10000
          type: object
          title: Bands
          description: 'Increasing cut points for numeric attributes, such as {"age": [50, 70]}. A band includes its lower
            cut point.'
        target_sensitivity:
          title: Target Sensitivity
          description: Use the highest threshold that reaches this sensitivity.
          type: number
          maximum: 1.0
          exclusiveMinimum: 0.0
        target_specificity:
          title: Target Specificity
          description: Use the lowest threshold that reaches this specificity.
          type: number
          maximum: 1.0
          exclusiveMinimum: 0.0
        labelling_ignored_model:
          type: boolean
          title: Labelling Ignored Model
          description: The model's output did not influence which cases were labelled, so the test for verification bias is
            skipped.
          default: false
        where:
          additionalProperties:
            items:
              type: string
              maxLength: 10000
            type: array
            maxItems: 1000
            minItems: 1
          propertyNames:
            maxLength: 10000
          type: object
          title: Where
          description: 'Keep only these groups, such as {"site": ["North"]}. Case-insensitive.'
        date_from:
          title: Date From
          description: Keep images dated on or after this day.
          type: string
          format: date
        date_to:
          title: Date To
          description: Keep images dated on or before this day.
          type: string
          format: date
        thresholds:
          title: Thresholds
          description: Separate thresholds for the baseline and the candidate, in that order.
          prefixItems:
          - type: number
          - type: number
          type: array
          maxItems: 2
          minItems: 2
        store:
          title: Store
          description: 'Keep the result, and a batch''s labels, which needs the scope `write`. With false, `read` is enough.
            Default: true, except for a key with only `read` that sends no rows.'
          type: boolean
        file:
          type: string
          format: binary
          contentMediaType: application/octet-stream
          title: File
          description: 'A table (CSV, TSV, xlsx, Parquet or JSON Lines) with a row for each image: `score`, `label`, `patient_id`,
            attributes and, for a series, `date`. For example:


            ```

            score,label,patient_id,sex,age

            0.82,1,P-0042,female,67

            ```'
        dataset:
          title: Dataset
          description: The dataset to store the audit under.
          type: string
          maxLength: 100
          minLength: 1
        other_score_column:
          type: string
          maxLength: 10000
          title: Other Score Column
          description: The candidate's scores.
        missing_values:
          title: Missing Values
          description: More values that mean missing, such as `999`. Separate several with commas.
          type: string
          maxLength: 10000
        literal_values:
          title: Literal Values
          description: Values that do not mean missing, such as `NA`. Separate several with commas.
          type: string
          maxLength: 10000
        score_column:
          type: string
          maxLength: 10000
          title: Score Column
          description: The baseline's scores.
        label_column:
          title: Label Column
          description: The column of true labels.
          type: string
          maxLength: 10000
        patient_column:
          title: Patient Column
          description: The column of patient ids.
          type: string
          maxLength: 10000
        image_column:
          title: Image Column
          description: The column of image file names.
          type: string
          maxLength: 10000
        date_column:
          title: Date Column
          description: The column with each image's date.
          type: string
          maxLength: 10000
        predicted_class_column:
          title: Predicted Class Column
          description: The column of predicted classes, if each score is the confidence in that class.
          type: string
          maxLength: 10000
        image_prefix:
          title: Image Prefix
          description: A directory to remove from the start of each image name in the table.
          type: string
          maxLength: 10000
        positive_label:
          title: Positive Label
          description: The label value that means glaucoma. Separate several with commas.
          type: string
          maxLength: 10000
        negative_label:
          title: Negative Label
          description: The label value that means no glaucoma. Separate several with commas.
          type: string
          maxLength: 10000
        ignored_label:
          title: Ignored Label
          description: A label value, such as `suspect`, whose rows are excluded from audits and training. Separate several
            with commas.
          type: string
          maxLength: 10000
        empty_label:
          title: Empty Label
          description: 'What an empty label cell means. Default: the row is unlabelled.'
          type: string
          enum:
          - negative
          - positive
        date_order:
          title: Date Order
          description: Whether 01/02/2024 has the day first (`dmy`) or the month first (`mdy`).
          type: string
          enum:
          - dmy
          - mdy
        sheet:
          title: Sheet
          description: The sheet to read, in a workbook with several.
          type: string
          maxLength: 10000
        encoding:
          title: Encoding
          description: 'A text file''s encoding, such as `gbk`. Default: UTF-8, UTF-16 or Windows-1252.'
          type: string
          maxLength: 10000
      additionalProperties: false
      type: object
      required:
      - score_column
      - file
      - other_score_column
      title: ComparisonForm
    ComparisonRecord:
      properties:
        id:
          type: string
          title: Id
          description: A hash of the rows, settings and result. A repeated request has the same id.
        dataset:
          anyOf:
          - type: string
          - type: 'null'
          title: Dataset
        warning:
          anyOf:
          - type: string
          - type: 'null'
          title: Warning
          description: Set if a model has no validation. A comparison's names the model.
        columns:
          items:
            $ref: '#/components/schemas/ColumnReading'
          type: array
          title: Columns
          description: How each column of a table was parsed.
        source_file:
          anyOf:
          - type: string
          - type: 'null'
          title: Source File
          description: The name of the uploaded table that a stored record was first computed from.
        table_notes:
          items:
            type: string
          type: array
          title: Table Notes
          description: What was left out of the table or reinterpreted, and why.
          default: []
        trained_on:
          $ref: '#/components/schemas/TrainedOn'
          default:
            rows: 0
            patients: 0
        cluster_run:
          anyOf:
          - type: string
          - type: 'null'
          title: Cluster Run
          description: The run that defines the attribute `cluster`.
        policy_version:
          anyOf:
          - type: integer
          - type: 'null'
          title: Policy Version
          description: The dataset's policy at the time, if it is for an audited model.
        erased_rows:
          type: integer
          title: Erased Rows
          description: Rows erased later. The statistics still include all but `recomputed_without`.
          default: 0
        recomputed_without:
          type: integer
          title: Recomputed Without
          description: Erased rows without which the statistics were recomputed, because a small group exposed them.
          default: 0
        stored:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Stored
          description: False if the service did not keep this result, so that `id` cannot be fetched. Otherwise absent.
        rejected:
          anyOf:
          - items:
              $ref: '#/components/schemas/ErrorDetail'
            type: array
          - type: 'null'
          title: Rejected
          description: 'Only in the response to a batch with `on_error=skip`: the problems of the skipped rows.'
        baseline_name:
          type: string
          title: Baseline Name
        candidate_name:
          type: string
          title: Candidate Name
        n:
          type: integer
          title: N
        n_patients:
          anyOf:
          - type: integer
          - type: 'null'
          title: N Patients
        summary:
          type: string
          title: Summary
        overall:
          $ref: '#/components/schemas/PerformanceChange'
        attributes:
          additionalProperties:
            $ref: '#/components/schemas/AttributeChange'
          type: object
          title: Attributes
        notes:
          items:
            type: string
          type: array
          title: Notes
        baseline:
          $ref: '#/components/schemas/Audit'
        candidate:
          $ref: '#/components/schemas/Audit'
        kind:
          type: string
          const: comparison
          title: Kind
          default: comparison
        model_versions:
          prefixItems:
          - anyOf:
            - type: string
            - type: 'null'
          - anyOf:
            - type: string
            - type: 'null'
          type: array
          maxItems: 2
          minItems: 2
          title: Model Versions
          description: The baseline's, then the candidate's.
      type: object
      required:
      - id
      - dataset
      - warning
      - columns
      - baseline_name
      - candidate_name
      - n
      - n_patients
      - summary
      - overall
      - attributes
      - notes
      - baseline
      - candidate
      - model_versions
      title: ComparisonRecord
    ComparisonRequest:
      properties:
        by:
          anyOf:
          - items:
              type: string
              maxLength: 10000
            type: array
            maxItems: 50
          - type: 'null'
          title: By
          description: 'Attributes to audit. "race*sex" is an intersection. Default: all but "cluster".'
        threshold:
          anyOf:
          - type: number
          - type: 'null'
          title: Threshold
          description: 'A decision is positive when score >= threshold. Default: the model''s threshold, or else 0.5 for scores
            between 0 and 1.'
        margin:
          type: number
          exclusiveMaximum: 1.0
          minimum: 0.001
          title: Margin
          description: The smallest gap in AUC, sensitivity or specificity that matters, as a fraction.
          default: 0.05
        one_row_per_patient:
          type: boolean
          title: One Row Per Patient
          description: Rows with no patient id are all different patients. The same as max_rows_per_patient=1.
          default: false
        max_rows_per_patient:
          anyOf:
          - type: integer
            maximum: 1000.0
            minimum: 1.0
          - type: 'null'
          title: Max Rows Per Patient
          description: The most rows without a patient id that one patient can have, such as 2 for both eyes. By default it
            is unknown, and a verdict must hold even if such rows are all one patient's.
        unit:
          type: string
          enum:
          - image
          - patient
          title: Unit
          description: '`patient` audits one row per patient, with the highest score and label.'
          default: image
        min_sensitivity:
          anyOf:
          - type: number
            exclusiveMaximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Min Sensitivity
          description: The lowest acceptable value, as a fraction. It sets `adequacy`, overall and for each group.
        min_specificity:
          anyOf:
          - type: number
            exclusiveMaximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Min Specificity
          description: The lowest acceptable value, as a fraction. It sets `adequacy`, overall and for each group.
        min_auc:
          anyOf:
          - type: number
            exclusiveMaximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Min Auc
          description: The lowest acceptable value, as a fraction. It sets `adequacy`, overall and for each group.
        adjust_for:
          items:
            type: string
            maxLength: 10000
          type: array
          maxItems: 5
          title: Adjust For
          description: Covariates, such as ["camera"], on which each attribute's gaps are also standardized.
        seed:
          type: integer
          exclusiveMaximum: 9.223372036854776e+18
          minimum: 0.0
          title: Seed
          description: Random seed for each gap's `chance`.
          default: 0
        bands:
          additionalProperties:
            items:
              type: number
            type: array
            maxItems: 99
            minItems: 1
          propertyNames:
            maxLength: 10000
          type: object
          title: Bands
          description: 'Increasing cut points for numeric attributes, such as {"age": [50, 70]}. A band includes its lower
            cut point.'
        target_sensitivity:
          anyOf:
          - type: number
            maximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Target Sensitivity
          description: Use the highest threshold that reaches this sensitivity.
        target_specificity:
          anyOf:
          - type: number
            maximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Target Specificity
          description: Use the lowest threshold that reaches this specificity.
        labelling_ignored_model:
          type: boolean
          title: Labelling Ignored Model
          description: The model's output did not influence which cases were labelled, so the test for verification bias is
            skipped.
          default: false
        where:
          additionalProperties:
            items:
              type: string
              maxLength: 10000
            type: array
            maxItems: 1000
            minItems: 1
          propertyNames:
            maxLength: 10000
          type: object
          title: Where
          description: 'Keep only these groups, such as {"site": ["North"]}. Case-insensitive.'
        date_from:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          title: Date From
          description: Keep images dated on or after this day.
        date_to:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          title: Date To
          description: Keep images dated on or before this day.
        thresholds:
          anyOf:
          - prefixItems:
            - type: number
            - type: number
            type: array
            maxItems: 2
            minItems: 2
          - type: 'null'
          title: Thresholds
          description: Separate thresholds for the baseline and the candidate, in that order.
        on_error:
          type: string
          enum:
          - abort
          - skip
          title: On Error
          description: If a row is invalid, matches no case or conflicts, `abort` stores nothing. `skip` stores the other
            rows, and lists the problems in `rejected`.
          default: abort
        store:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Store
          description: 'Keep the result, and a batch''s labels, which needs the scope `write`. With false, `read` is enough.
            Default: true, except for a key with only `read` that sends no rows.'
        missing_values:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Missing Values
          description: More values that mean missing, such as `999`. Separate several with commas.
        literal_values:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Literal Values
          description: Values that do not mean missing, such as `NA`. Separate several with commas.
        dataset:
          anyOf:
          - type: string
            maxLength: 100
            minLength: 1
          - type: 'null'
          title: Dataset
          description: 'The dataset to audit (default: `default`), or to store an audit of external scores under.'
        models:
          anyOf:
          - prefixItems:
            - type: string
              maxLength: 10000
            - type: string
              maxLength: 10000
            type: array
            maxItems: 2
            minItems: 2
          - type: 'null'
          title: Models
          description: The baseline, then the candidate.
        rows:
          anyOf:
          - items:
              $ref: '#/components/schemas/ComparisonRow'
            type: array
          - type: 'null'
          title: Rows
      additionalProperties: false
      type: object
      title: ComparisonRequest
      examples:
      - by:
        - sex
        dataset: clinic
        models:
        - clip-b16
        - fairclip
    ComparisonRow:
      properties:
        id:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Id
          description: The `id` of a prediction.
        image:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Image
          description: The uploaded file's name, if only one case has it.
        label:
          anyOf:
          - type: string
            maxLength: 10000
          - type: boolean
          - type: integer
          - type: number
          - type: 'null'
          title: Label
          description: 1, `yes` or true for glaucoma; 0, `no` or false for none.
        patient_id:
          anyOf:
          - type: string
            maxLength: 10000
          - type: integer
          - type: 'null'
          title: Patient Id
        eye:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Eye
          description: '`left`, `right` or `both`; the same as `attributes.eye`. With `patient_id`, it names all photographs
            of that eye at one visit. If there are several visits, `date` chooses one.'
        date:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Date
          description: The day of the photograph, such as 2025-01-31.
        attributes:
          anyOf:
          - additionalProperties:
              anyOf:
              - type: string
                maxLength: 10000
              - type: boolean
              - type: integer
              - type: number
              - type: 'null'
            propertyNames:
              maxLength: 10000
            type: object
          - type: 'null'
          title: Attributes
        score:
          anyOf:
          - type: number
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Score
        other_score:
          anyOf:
          - type: number
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Other Score
      additionalProperties: false
      type: object
      title: ComparisonRow
      description: A stored case, or the `score` of the baseline and the `other_score` of the candidate.
    Corrected:
      properties:
        auc:
          $ref: '#/components/schemas/Estimate'
        sensitivity:
          $ref: '#/components/schemas/Estimate'
        specificity:
          $ref: '#/components/schemas/Estimate'
      type: object
      required:
      - auc
      - sensitivity
      - specificity
      title: Corrected
      description: Values reweighted to all scored rows, present when verification bias is detected.
    CorrectionForm:
      properties:
        keep:
          title: Keep
          description: Extra columns to store as attributes.
          items:
            type: string
            maxLength: 10000
          type: array
        on_error:
          type: string
          enum:
          - abort
          - skip
          title: On Error
          description: If a row is invalid, matches no case or conflicts, `abort` stores nothing. `skip` stores the other
            rows, and lists the problems in `rejected`.
          default: abort
        file:
          type: string
          format: binary
          contentMediaType: application/octet-stream
          title: File
          description: A table (CSV, TSV, xlsx, Parquet or JSON Lines) whose rows name cases by `id`, by `image`, or by `patient_id`
            and `eye`. It may have `patient_id`, `label` (1 for glaucoma, 0 for none, or empty), `date` (2025-01-31), and
            the attributes `age`, `sex`, `gender`, `race`, `ethnicity`, `language`, `marital_status`, `site`, `camera`, `eye`,
            `view`. Other columns are stored only if `keep` names them.
        missing_values:
          title: Missing Values
          description: More values that mean missing, such as `999`. Separate several with commas.
          type: string
          maxLength: 10000
        literal_values:
          title: Literal Values
          description: Values that do not mean missing, such as `NA`. Separate several with commas.
          type: string
          maxLength: 10000
        score_column:
          title: Score Column
          description: The column of model scores.
          type: string
          maxLength: 10000
        label_column:
          title: Label Column
          description: The column of true labels.
          type: string
          maxLength: 10000
        patient_column:
          title: Patient Column
          description: The column of patient ids.
          type: string
          maxLength: 10000
        image_column:
          title: Image Column
          description: The column of image file names.
          type: string
          maxLength: 10000
        date_column:
          title: Date Column
          description: The column with each image's date.
          type: string
          maxLength: 10000
        predicted_class_column:
          title: Predicted Class Column
          description: The column of predicted classes, if each score is the confidence in that class.
          type: string
          maxLength: 10000
        image_prefix:
          title: Image Prefix
          description: A directory to remove from the start of each image name in the table.
          type: string
          maxLength: 10000
        positive_label:
          title: Positive Label
          description: The label value that means glaucoma. Separate several with commas.
          type: string
          maxLength: 10000
        negative_label:
          title: Negative Label
          description: The label value that means no glaucoma. Separate several with commas.
          type: string
          maxLength: 10000
        ignored_label:
          title: Ignored Label
          description: A label value, such as `suspect`, whose rows are excluded from audits and training. Separate several
            with commas.
          type: string
          maxLength: 10000
        empty_label:
          title: Empty Label
          description: 'What an empty label cell means. Default: the row is unlabelled.'
          type: string
          enum:
          - negative
          - positive
        date_order:
          title: Date Order
          description: Whether 01/02/2024 has the day first (`dmy`) or the month first (`mdy`).
          type: string
          enum:
          - dmy
          - mdy
        sheet:
          title: Sheet
          description: The sheet to read, in a workbook with several.
          type: string
          maxLength: 10000
        encoding:
          title: Encoding
          description: 'A text file''s encoding, such as `gbk`. Default: UTF-8, UTF-16 or Windows-1252.'
          type: string
          maxLength: 10000
      additionalProperties: false
      type: object
      required:
      - file
      title: CorrectionForm
    CorrectionPreview:
      properties:
        cases:
          type: integer
          title: Cases
          description: Distinct cases that the rows match.
        added:
          type: integer
          title: Added
          description: Values that are null and would be set.
        changed:
          additionalProperties:
            type: integer
          type: object
          title: Changed
          description: For each field, the values that would be replaced or cleared.
        changes:
          items:
            $ref: '#/components/schemas/ValueChange'
          type: array
          title: Changes
          description: The first 1,000 of those for each field.
        unmatched:
          items:
            type: string
          type: array
          title: Unmatched
          description: A sentence for each row that matches no case, or several.
        rejected:
          items:
            $ref: '#/components/schemas/ErrorDetail'
          type: array
          title: Rejected
          description: Those problems as data, and any others that `on_error=skip` skips.
        columns_left_out:
          items:
            type: string
          type: array
          title: Columns Left Out
        table_notes:
          items:
            type: string
          type: array
          title: Table Notes
          description: What was left out of the table or reinterpreted, and why.
      type: object
      required:
      - cases
      - added
      - changed
      - changes
      - unmatched
      - rejected
      - columns_left_out
      - table_notes
      title: CorrectionPreview
    CorrectionRequest:
      properties:
        missing_values:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Missing Values
          description: More values that mean missing, such as `999`. Separate several with commas.
        literal_values:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Literal Values
          description: Values that do not mean missing, such as `NA`. Separate several with commas.
        on_error:
          type: string
          enum:
          - abort
          - skip
          title: On Error
          description: If a row is invalid, matches no case or conflicts, `abort` stores nothing. `skip` stores the other
            rows, and lists the problems in `rejected`.
          default: abort
        rows:
          items:
            $ref: '#/components/schemas/CorrectionRow'
          type: array
          title: Rows
      additionalProperties: false
      type: object
      required:
      - rows
      title: CorrectionRequest
      examples:
      - on_error: skip
        rows:
        - eye: left
          label: 1
          patient_id: P-0042
      - rows:
        - attributes:
            race: Asian
          clear:
          - date
          image: 0_left.jpg
          label: 0
    CorrectionRow:
      properties:
        id:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Id
          description: The `id` of a prediction.
        image:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Image
          description: The uploaded file's name, if only one case has it.
        label:
          anyOf:
          - type: string
            maxLength: 10000
          - type: boolean
          - type: integer
          - type: number
          - type: 'null'
          title: Label
          description: 1, `yes` or true for glaucoma; 0, `no` or false for none.
        patient_id:
          anyOf:
          - type: string
            maxLength: 10000
          - type: integer
          - type: 'null'
          title: Patient Id
        eye:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Eye
          description: '`left`, `right` or `both`; the same as `attributes.eye`. With `patient_id`, it names all photographs
            of that eye at one visit. If there are several visits, `date` chooses one.'
        date:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Date
          description: The day of the photograph, such as 2025-01-31.
        attributes:
          anyOf:
          - additionalProperties:
              anyOf:
              - type: string
                maxLength: 10000
              - type: boolean
              - type: integer
              - type: number
              - type: 'null'
            propertyNames:
              maxLength: 10000
            type: object
          - type: 'null'
          title: Attributes
        clear:
          items:
            type: string
            maxLength: 10000
          type: array
          title: Clear
          description: 'Fields to clear: label, patient_id, date or an attribute.'
      additionalProperties: false
      type: object
      title: CorrectionRow
      description: New values for a case, named by `id`, or else `image`, or else `patient_id` and `eye`. Null changes nothing.
    Corrections:
      properties:
        cases:
          type: integer
          title: Cases
          description: Distinct cases that the rows matched.
        added:
          type: integer
          title: Added
          description: Values that were null and are now set.
        changed:
          type: integer
          title: Changed
          description: Values replaced or cleared. The case's history has the old values.
        rejected:
          items:
            $ref: '#/components/schemas/ErrorDetail'
          type: array
          title: Rejected
          description: With `on_error=skip`, the problems of the rows that were skipped.
        columns_left_out:
          items:
            type: string
          type: array
          title: Columns Left Out
        columns:
          items:
            $ref: '#/components/schemas/ColumnReading'
          type: array
          title: Columns
        table_notes:
          items:
            type: string
          type: array
          title: Table Notes
          description: What was left out of the table or reinterpreted, and why.
          default: []
      type: object
      required:
      - cases
      - added
      - changed
      - rejected
      - columns_left_out
      - columns
      title: Corrections
    DatasetDrift:
      properties:
        verdict:
          type: string
          enum:
          - shifted
          - inconclusive
          - steady
          title: Verdict
          description: The worst of the tested periods.
        latest_verdict:
          type: string
          enum:
          - shifted
          - inconclusive
          - steady
          title: Latest Verdict
          description: That of the last tested period.
        summary:
          type: string
          title: Summary
        margins:
          additionalProperties:
            type: number
          type: object
          title: Margins
          description: For each signal, the smallest `shift` that matters.
        periods:
          items:
            $ref: '#/components/schemas/DriftPeriod'
          type: array
          title: Periods
        notes:
          items:
            type: string
          type: array
          title: Notes
        settings:
          $ref: '#/components/schemas/DriftSettings'
        dataset:
          type: string
          title: Dataset
        model:
          anyOf:
          - type: string
          - type: 'null'
          title: Model
          description: Null if only embeddings were checked.
        model_version:
          anyOf:
          - type: string
          - type: 'null'
          title: Model Version
        encoder:
          anyOf:
          - type: string
          - type: 'null'
          title: Encoder
      type: object
      required:
      - verdict
      - latest_verdict
      - summary
      - margins
      - periods
      - notes
      - settings
      - dataset
      - model
      - model_version
      - encoder
      title: DatasetDrift
    DatasetOptions:
      properties:
        scope_check:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Scope Check
          description: Withhold the score of an image that is not a retina photograph. Initially true.
        keep_thumbnails:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Keep Thumbnails
          description: Store a thumbnail of each image in later uploads. Initially false.
      additionalProperties: false
      type: object
      title: DatasetOptions
      description: Dataset options. An omitted option is unchanged.
      examples:
      - keep_thumbnails: true
    DatasetSummary:
      properties:
        name:
          type: string
          title: Name
        scope_check:
          type: boolean
          title: Scope Check
        keep_thumbnails:
          type: boolean
          title: Keep Thumbnails
        cases:
          type: integer
          title: Cases
        labelled:
          type: integer
          title: Labelled
        patients:
          type: integer
          title: Patients
        models:
          items:
            type: string
          type: array
          title: Models
          description: The model versions that have predictions, as `name@version`.
        policy_model:
          anyOf:
          - type: string
          - type: 'null'
          title: Policy Model
          description: The model of its policy, as `name@version`; null with no policy.
      type: object
      required:
      - name
      - scope_check
      - keep_thumbnails
      - cases
      - labelled
      - patients
      - models
      - policy_model
      title: DatasetSummary
    Decline:
      properties:
        metric:
          type: string
          enum:
          - auc
          - sensitivity
          - specificity
          title: Metric
        since:
          type: string
          title: Since
          description: The most likely first period of the decline.
        attribute:
          anyOf:
          - type: string
          - type: 'null'
          title: Attribute
          description: Null for everyone.
        group:
          anyOf:
          - type: string
          - type: 'null'
          title: Group
        before:
          $ref: '#/components/schemas/Estimate'
        after:
          $ref: '#/components/schemas/Estimate'
        p_adjusted:
          type: number
          title: P Adjusted
          description: One-sided, and corrected over all periods, metrics and groups.
      type: object
      required:
      - metric
      - since
      - attribute
      - group
      - before
      - after
      - p_adjusted
      title: Decline
      description: A metric that is lower from one period onwards than in the periods before it, beyond chance.
    Drawn:
      properties:
        id:
          type: string
          title: Id
        image:
          type: string
          title: Image
        cluster:
          type: integer
          title: Cluster
          description: Noise is -1.
        x:
          type: number
          title: X
        y:
          type: number
          title: Y
        weight:
          type: number
          title: Weight
          description: Weights have equal sums per cluster, and per patient in a cluster.
      type: object
      required:
      - id
      - image
      - cluster
      - x
      - y
      - weight
      title: Drawn
    DriftPeriod:
      properties:
        period:
          type: string
          title: Period
        start:
          type: string
          format: date
          title: Start
        end:
          type: string
          format: date
          title: End
        n:
          type: integer
          title: N
          description: Distinct images.
        least_patients:
          type: number
          title: Least Patients
          description: Patients; a case with no id is 1 / `max_rows_per_patient`.
        verdict:
          anyOf:
          - type: string
            enum:
            - shifted
            - inconclusive
            - steady
          - type: 'null'
          title: Verdict
          description: The worst of `signals`; null in the first reference.
        tested:
          type: boolean
          title: Tested
          description: False in the first reference, and under 10 patients.
        signals:
          additionalProperties:
            $ref: '#/components/schemas/SignalShift'
          type: object
          title: Signals
      type: object
      required:
      - period
      - start
      - end
      - n
      - least_patients
      - verdict
      - tested
      - signals
      title: DriftPeriod
    DriftSettings:
      properties:
        period:
          type: string
          enum:
          - week
          - month
          - quarter
          title: Period
          default: month
        reference_to:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          title: Reference To
          description: 'The reference is the periods that start by this day. Default: all earlier periods that did not shift.'
        date_from:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          title: Date From
          description: Use images dated on or after this day.
        date_to:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          title: Date To
          description: Use images dated on or before this day.
        max_rows_per_patient:
          type: integer
          maximum: 1000.0
          minimum: 1.0
          title: Max Rows Per Patient
          description: The most cases without a patient id that one patient can have.
          default: 2
      additionalProperties: false
      type: object
      title: DriftSettings
      description: The periods of a drift check.
    EmbeddedCase:
      properties:
        id:
          type: string
          title: Id
        image:
          type: string
          title: Image
      type: object
      required:
      - id
      - image
      title: EmbeddedCase
    EmbeddedCases:
      properties:
        cases:
          items:
            $ref: '#/components/schemas/EmbeddedCase'
          type: array
          title: Cases
          description: In request order.
        encoder:
          type: string
          title: Encoder
        columns_left_out:
          items:
            type: string
          type: array
          title: Columns Left Out
        columns:
          items:
            $ref: '#/components/schemas/ColumnReading'
          type: array
          title: Columns
        table_notes:
          items:
            type: string
          type: array
          title: Table Notes
          description: What was left out of the table or reinterpreted, and why.
          default: []
        shared_images:
          items:
            type: string
          type: array
          title: Shared Images
          description: Uploaded images that the dataset has under several patient ids. Audits merge those ids.
          default: []
      type: object
      required:
      - cases
      - encoder
      - columns_left_out
      - columns
      title: EmbeddedCases
    EmbeddingsForm:
      properties:
        keep:
          title: Keep
          description: Extra columns to store as attributes.
          items:
            type: string
            maxLength: 10000
          type: array
        manifest:
          title: Manifest
          description: 'A table (CSV, TSV, xlsx, Parquet or JSON Lines) with a row for each image. Its columns are `image`
            (the file name) and optionally `patient_id`, `label` (1 for glaucoma, 0 for none, or empty), `date` (2025-01-31),
            and the attributes `age`, `sex`, `gender`, `race`, `ethnicity`, `language`, `marital_status`, `site`, `camera`,
            `eye`, `view`. Other columns are stored only if `keep` names them. For example:


            ```

            image,patient_id,eye,label,date,sex,age

            left.jpg,P-0042,left,1,2025-01-31,female,67

            ```'
          type: string
          format: binary
          contentMediaType: application/octet-stream
        file:
          type: string
          format: binary
          contentMediaType: application/octet-stream
          title: File
          description: An .npz or Parquet file with `image`, `embedding` and, if known, `patient_id`.
        encoder:
          type: string
          maxLength: 100
          title: Encoder
          description: A distinct name for the encoder.
          default: uploaded
        missing_values:
          title: Missing Values
          description: More values that mean missing, such as `999`. Separate several with commas.
          type: string
          maxLength: 10000
        literal_values:
          title: Literal Values
          description: Values that do not mean missing, such as `NA`. Separate several with commas.
          type: string
          maxLength: 10000
        score_column:
          title: Score Column
          description: The column of model scores.
          type: string
          maxLength: 10000
        label_column:
          title: Label Column
          description: The column of true labels.
          type: string
          maxLength: 10000
        patient_column:
          title: Patient Column
          description: The column of patient ids.
          type: string
          maxLength: 10000
        image_column:
          title: Image Column
          description: The column of image file names.
          type: string
          maxLength: 10000
        date_column:
          title: Date Column
          description: The column with each image's date.
          type: string
          maxLength: 10000
        predicted_class_column:
          title: Predicted Class Column
          description: The column of predicted classes, if each score is the confidence in that class.
          type: string
          maxLength: 10000
        image_prefix:
          title: Image Prefix
          description: A directory to remove from the start of each image name in the table.
          type: string
          maxLength: 10000
        positive_label:
          title: Positive Label
          description: The label value that means glaucoma. Separate several with commas.
          type: string
          maxLength: 10000
        negative_label:
          title: Negative Label
          description: The label value that means no glaucoma. Separate several with commas.
          type: string
          maxLength: 10000
        ignored_label:
          title: Ignored Label
          description: A label value, such as `suspect`, whose rows are excluded from audits and training. Separate several
            with commas.
          type: string
          maxLength: 10000
        empty_label:
          title: Empty Label
          description: 'What an empty label cell means. Default: the row is unlabelled.'
          type: string
          enum:
          - negative
          - positive
        date_order:
          title: Date Order
          description: Whether 01/02/2024 has the day first (`dmy`) or the month first (`mdy`).
          type: string
          enum:
          - dmy
          - mdy
        sheet:
          title: Sheet
          description: The sheet to read, in a workbook with several.
          type: string
          maxLength: 10000
        encoding:
          title: Encoding
          description: 'A text file''s encoding, such as `gbk`. Default: UTF-8, UTF-16 or Windows-1252.'
          type: string
          maxLength: 10000
      additionalProperties: false
      type: object
      required:
      - file
      title: EmbeddingsForm
    Erasure:
      properties:
        cases:
          type: integer
          title: Cases
          description: Cases deleted with their history, predictions, embeddings and thumbnails.
        audit_rows:
          type: integer
          title: Audit Rows
          description: Rows removed from stored audits.
        audits_recomputed:
          items:
            type: string
          type: array
          title: Audits Recomputed
          description: The ids of audits that were recomputed, because a small group exposed an erased patient.
        audits_deleted:
          items:
            type: string
          type: array
          title: Audits Deleted
          description: The ids of such audits that could not be recomputed.
        not_found:
          items:
            type: string
          type: array
          title: Not Found
          description: The `patient_ids` that matched nothing.
          default: []
        other_issuers:
          items:
            type: string
          type: array
          title: Other Issuers
          description: Stored ids that were not erased, and add a DICOM issuer to one that was.
          default: []
        purged:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Purged
          description: Whether the data is also gone from SQLite's files. If false, a backup, a long read or a full disk delays
            that, and the service finishes it by itself. Null on PostgreSQL.
      type: object
      required:
      - cases
      - audit_rows
      - audits_recomputed
      - audits_deleted
      title: Erasure
      description: 'A committed erasure: nothing that it counts can be read any more.'
    ErasureRequest:
      properties:
        patient_ids:
          items:
            anyOf:
            - type: string
              maxLength: 10000
            - type: integer
            - type: number
          type: array
          maxItems: 1000
          minItems: 1
          title: Patient Ids
          description: Parsed as in a manifest.
          examples:
          - - P-0042
        dataset:
          anyOf:
          - type: string
            maxLength: 100
            minLength: 1
          - type: 'null'
          title: Dataset
          description: 'Default: every dataset and audit, unless an id occurs in several datasets.'
        all_datasets:
          type: boolean
          title: All Datasets
          description: Erase an id from every dataset, even if it occurs in several.
          default: false
      additionalProperties: false
      type: object
      required:
      - patient_ids
      title: ErasureRequest
    ErrorDetail:
      description: One invalid row, file or field. `row` counts from 1 in JSON, and is the line or sheet row in a table.
      properties:
        code:
          title: Code
          type: string
        message:
          title: Message
          type: string
        row:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
          title: Row
        file:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          title: File
        field:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          title: Field
      required:
      - code
      - message
      title: ErrorDetail
      type: object
    Estimate:
      properties:
        value:
          anyOf:
          - type: number
          - type: 'null'
          title: Value
        ci:
          anyOf:
          - prefixItems:
            - type: number
            - type: number
            type: array
            maxItems: 2
            minItems: 2
          - type: 'null'
          title: Ci
        reason:
          anyOf:
          - type: string
          - type: 'null'
          title: Reason
      type: object
      title: Estimate
      description: A value with its 95% interval, or the reason why either is null.
    Finding:
      properties:
        metric:
          type: string
          enum:
          - auc
          - sensitivity
          - specificity
          title: Metric
        worse:
          type: string
          title: Worse
        better:
          type: string
          title: Better
        worse_value:
          anyOf:
          - type: number
          - type: 'null'
          title: Worse Value
        better_value:
          anyOf:
          - type: number
          - type: 'null'
          title: Better Value
        difference:
          type: number
          title: Difference
        ci:
          prefixItems:
          - type: number
          - type: number
          type: array
          maxItems: 2
          minItems: 2
          title: Ci
        p_adjusted:
          type: number
          title: P Adjusted
        exceeds_margin:
          type: boolean
          title: Exceeds Margin
          description: Whether the interval's lower bound exceeds the margin.
      type: object
      required:
      - metric
      - worse
      - better
      - difference
      - ci
      - p_adjusted
      - exceeds_margin
      title: Finding
      description: A significant difference between two groups that may reach the margin.
    FloorTest:
      properties:
        floor:
          type: number
          title: Floor
        adequacy:
          type: string
          enum:
          - met
          - below
          - inconclusive
          title: Adequacy
        p_adjusted:
          anyOf:
          - type: number
          - type: 'null'
          title: P Adjusted
          description: Two-sided, and corrected over all floors and groups.
      type: object
      required:
      - floor
      - adequacy
      - p_adjusted
      title: FloorTest
      description: The test of one metric against its lowest acceptable value.
    FoundCase:
      properties:
        content_hash:
          type: string
          title: Content Hash
          description: The SHA-256 of the file.
        patient_id:
          anyOf:
          - type: string
          - type: 'null'
          title: Patient Id
        label:
          anyOf:
          - type: integer
          - type: 'null'
          title: Label
        date:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          title: Date
        arrival_date:
          type: string
          format: date
          title: Arrival Date
          description: The day, in UTC, on which it was stored. Series and date filters use it if `date` is null.
        attributes:
          additionalProperties:
            type: string
          type: object
          title: Attributes
        id:
          type: string
          title: Id
        image:
          type: string
          title: Image
        status:
          anyOf:
          - type: string
            enum:
            - ok
            - unfamiliar
            - ungradable
            - out_of_scope
          - type: 'null'
          title: Status
        reason:
          anyOf:
          - type: string
          - type: 'null'
          title: Reason
        score:
          anyOf:
          - type: number
          - type: 'null'
          title: Score
        decision:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Decision
        threshold:
          anyOf:
          - type: number
          - type: 'null'
          title: Threshold
        model:
          anyOf:
          - type: string
          - type: 'null'
          title: Model
        model_version:
          anyOf:
          - type: string
          - type: 'null'
          title: Model Version
        warning:
          anyOf:
          - type: string
          - type: 'null'
          title: Warning
      type: object
      required:
      - content_hash
      - patient_id
      - label
      - date
      - arrival_date
      - attributes
      - id
      - image
      title: FoundCase
      description: A case, and the fields of its prediction by the chosen model, which are null if it has none.
    Gap:
      properties:
        value:
          anyOf:
          - type: number
          - type: 'null'
          title: Value
        ci:
          anyOf:
          - prefixItems:
            - type: number
            - type: number
            type: array
            maxItems: 2
            minItems: 2
          - type: 'null'
          title: Ci
        reason:
          anyOf:
          - type: string
          - type: 'null'
          title: Reason
        chance:
          anyOf:
          - type: number
          - type: 'null'
          title: Chance
          description: The gap's mean if no true disparity exists.
        p_value:
          anyOf:
          - type: number
          - type: 'null'
          title: P Value
          description: Corrected for this gap's pairs of groups.
        p_adjusted:
          anyOf:
          - type: number
          - type: 'null'
          title: P Adjusted
          description: Corrected over the whole audit or series.
        highest:
          anyOf:
          - type: string
          - type: 'null'
          title: Highest
          description: The group with the largest value.
        lowest:
          anyOf:
          - type: string
          - type: 'null'
          title: Lowest
          description: The group with the smallest value.
        left_out:
          items:
            type: string
          type: array
          title: Left Out
          description: Groups that lack the metric.
      type: object
      title: Gap
      description: The difference between the groups on one metric.
    Health:
      properties:
        status:
          type: string
          const: ok
          title: Status
          default: ok
      type: object
      title: Health
    HeatMapForm:
      properties:
        model:
          title: Model
          description: A name or `name@version`.
          examples:
          - glaucoma-1
          type: string
          maxLength: 10000
        file:
          type: string
          format: binary
          contentMediaType: application/octet-stream
          title: File
          description: JPEG, PNG, TIFF, BMP, WebP or DICOM. The part must have a `filename`.
      additionalProperties: false
      type: object
      required:
      - file
      title: HeatMapForm
    HiddenFailure:
      properties:
        verdict:
          type: string
          enum:
          - confirmed
          - not_confirmed
          - inconclusive
          title: Verdict
        summary:
          type: string
          title: Summary
        size:
          type: integer
          title: Size
          description: Cases in the slice, with or without a label.
        typical:
          items:
            type: string
          type: array
          title: Typical
          description: The ids of its most typical cases, each of a different patient.
        n_searched:
          type: integer
          title: N Searched
          description: Labelled cases that the search used.
        inside:
          anyOf:
          - $ref: '#/components/schemas/SlicePart'
          - type: 'null'
        outside:
          anyOf:
          - $ref: '#/components/schemas/SlicePart'
          - type: 'null'
        p_value:
          anyOf:
          - type: number
          - type: 'null'
          title: P Value
          description: Two-sided, for equal AUC inside and outside.
        model:
          type: string
          title: Model
        model_version:
          anyOf:
          - type: string
          - type: 'null'
          title: Model Version
        warning:
          anyOf:
          - type: string
          - type: 'null'
          title: Warning
        encoder:
          type: string
          title: Encoder
        cases:
          items:
            type: string
          type: array
          title: Cases
          description: The ids of the slice's cases. Empty unless it is confirmed.
      type: object
      required:
      - verdict
      - summary
      - size
      - typical
      - n_searched
      - inside
      - outside
      - p_value
      - model
      - model_version
      - warning
      - encoder
      - cases
      title: HiddenFailure
      description: The worst slice that the search found, measured on held-out patients.
    HiddenFailureRequest:
      properties:
        seed:
          type: integer
          exclusiveMaximum: 4294967296.0
          minimum: 0.0
          title: Seed
          default: 0
        one_row_per_patient:
          type: boolean
          title: One Row Per Patient
          description: Cases with no patient id are all of different patients. Otherwise none of them is held out.
          default: false
        encoder:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Encoder
          description: 'Default: an embedding-only encoder that has half the cases, or else the most used.'
        model:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Model
          description: A name or `name@version`.
          examples:
          - glaucoma-1
      additionalProperties: false
      type: object
      title: HiddenFailureRequest
      examples:
      - encoder: dinov2-small
        model: clip-b16
    HistoryEntry:
      properties:
        field:
          type: string
          title: Field
        old:
          anyOf:
          - type: string
          - type: 'null'
          title: Old
        new:
          anyOf:
          - type: string
          - type: 'null'
          title: New
        source:
          type: string
          title: Source
        at:
          type: string
          format: date-time
          title: At
      type: object
      required:
      - field
      - old
      - new
      - source
      - at
      title: HistoryEntry
    ImagesForm:
      properties:
        keep:
          title: Keep
          description: Extra columns to store as attributes.
          items:
            type: string
            maxLength: 10000
          type: array
        manifest:
          title: Manifest
          description: 'Replaces `patient_id`, `date` and `attributes`. A table (CSV, TSV, xlsx, Parquet or JSON Lines) with
            a row for each image. Its columns are `image` (the file name) and optionally `patient_id`, `label` (1 for glaucoma,
            0 for none, or empty), `date` (2025-01-31), and the attributes `age`, `sex`, `gender`, `race`, `ethnicity`, `language`,
            `marital_status`, `site`, `camera`, `eye`, `view`. Other columns are stored only if `keep` names them. For example:


            ```

            image,patient_id,eye,label,date,sex,age

            left.jpg,P-0042,left,1,2025-01-31,female,67

            ```'
          type: string
          format: binary
          contentMediaType: application/octet-stream
        files:
          items:
            type: string
            format: binary
            contentMediaType: application/octet-stream
          type: array
          title: Files
          description: JPEG, PNG, TIFF, BMP, WebP or DICOM. The part must have a `filename`. It becomes the case's `image`.
        dataset:
          title: Dataset
          description: 'Created if it is new. Default: `default`.'
          examples:
          - clinic
          type: string
          maxLength: 100
          minLength: 1
        model:
          title: Model
          description: A name from GET /models, or `name@version` to refuse any other version.
          type: string
          maxLength: 10000
        patient_id:
          title: Patient Id
          description: The patient of all `files`.
          examples:
          - P-0042
          type: string
          maxLength: 10000
        date:
          title: Date
          description: The day on which all `files` were taken. Without one, series use the day of arrival.
          examples:
          - '2025-01-31'
          type: string
          maxLength: 10000
        attributes:
          title: Attributes
          description: A JSON object of attributes for all `files`.
          examples:
          - age: 67
            eye: left
            sex: female
          additionalProperties:
            anyOf:
            - type: string
              maxLength: 10000
            - type: boolean
            - type: integer
            - type: number
            - type: 'null'
          propertyNames:
            maxLength: 10000
          type: object
        missing_values:
          title: Missing Values
          description: More values that mean missing, such as `999`. Separate several with commas.
          type: string
          maxLength: 10000
        literal_values:
          title: Literal Values
          description: Values that do not mean missing, such as `NA`. Separate several with commas.
          type: string
          maxLength: 10000
        score_column:
          title: Score Column
          description: The column of model scores.
          type: string
          maxLength: 10000
        label_column:
          title: Label Column
          description: The column of true labels.
          type: string
          maxLength: 10000
        patient_column:
          title: Patient Column
          description: The column of patient ids.
          type: string
          maxLength: 10000
        image_column:
          title: Image Column
          description: The column of image file names.
          type: string
          maxLength: 10000
        date_column:
          title: Date Column
          description: The column with each image's date.
          type: string
          maxLength: 10000
        predicted_class_column:
          title: Predicted Class Column
          description: The column of predicted classes, if each score is the confidence in that class.
          type: string
          maxLength: 10000
        image_prefix:
          title: Image Prefix
          description: A directory to remove from the start of each image name in the table.
          type: string
          maxLength: 10000
        positive_label:
          title: Positive Label
          description: The label value that means glaucoma. Separate several with commas.
          type: string
          maxLength: 10000
        negative_label:
          title: Negative Label
          description: The label value that means no glaucoma. Separate several with commas.
          type: string
          maxLength: 10000
        ignored_label:
          title: Ignored Label
          description: A label value, such as `suspect`, whose rows are excluded from audits and training. Separate several
            with commas.
          type: string
          maxLength: 10000
        empty_label:
          title: Empty Label
          description: 'What an empty label cell means. Default: the row is unlabelled.'
          type: string
          enum:
          - negative
          - positive
        date_order:
          title: Date Order
          description: Whether 01/02/2024 has the day first (`dmy`) or the month first (`mdy`).
          type: string
          enum:
          - dmy
          - mdy
        sheet:
          title: Sheet
          description: The sheet to read, in a workbook with several.
          type: string
          maxLength: 10000
        encoding:
          title: Encoding
          description: 'A text file''s encoding, such as `gbk`. Default: UTF-8, UTF-16 or Windows-1252.'
          type: string
          maxLength: 10000
      additionalProperties: false
      type: object
      required:
      - files
      title: ImagesForm
    JsonValue: {}
    Labelling:
      properties:
        flagged:
          type: integer
          title: Flagged
        not_flagged:
          type: integer
          title: Not Flagged
        labelled_share_flagged:
          anyOf:
          - type: number
          - type: 'null'
          title: Labelled Share Flagged
        labelled_share_not_flagged:
          anyOf:
          - type: number
          - type: 'null'
          title: Labelled Share Not Flagged
      type: object
      required:
      - flagged
      - not_flagged
      - labelled_share_flagged
      - labelled_share_not_flagged
      title: Labelling
      description: The number of scored rows and the labelled fraction, by the model's decision.
    ListedCase:
      properties:
        content_hash:
          type: string
          title: Content Hash
          description: The SHA-256 of the file.
        patient_id:
          anyOf:
          - type: string
          - type: 'null'
          title: Patient Id
        label:
          anyOf:
          - type: integer
          - type: 'null'
          title: Label
        date:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          title: Date
        arrival_date:
          type: string
          format: date
          title: Arrival Date
          description: The day, in UTC, on which it was stored. Series and date filters use it if `date` is null.
        attributes:
          additionalProperties:
            type: string
          type: object
          title: Attributes
        id:
          type: string
          title: Id
        image:
          type: string
          title: Image
      type: object
      required:
      - content_hash
      - patient_id
      - label
      - date
      - arrival_date
      - attributes
      - id
      - image
      title: ListedCase
    ListedPrediction:
      properties:
        id:
          type: string
          title: Id
          description: The id of the case.
        image:
          type: string
          title: Image
        status:
          type: string
          enum:
          - ok
          - unfamiliar
          - ungradable
          - out_of_scope
          title: Status
        reason:
          anyOf:
          - type: string
          - type: 'null'
          title: Reason
          description: 'Null unless `status` is `ungradable`: disc_missing, blurred, dark, covered, washed_out.'
        score:
          anyOf:
          - type: number
          - type: 'null'
          title: Score
          description: Null when the image is out of scope or ungradable.
        decision:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Decision
          description: Whether score >= threshold. Null unless `status` is `ok`.
        threshold:
          type: number
          title: Threshold
          description: The one that applied when the prediction was stored.
        policy_version:
          anyOf:
          - type: integer
          - type: 'null'
          title: Policy Version
          description: The policy that set `threshold`; null for the model's own.
        model:
          type: string
          title: Model
        model_version:
          type: string
          title: Model Version
        warning:
          anyOf:
          - type: string
          - type: 'null'
          title: Warning
          description: Present when the model has no validation.
        content_hash:
          type: string
          title: Content Hash
          description: The SHA-256 of the file.
        patient_id:
          anyOf:
          - type: string
          - type: 'null'
          title: Patient Id
        label:
          anyOf:
          - type: integer
          - type: 'null'
          title: Label
        date:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          title: Date
        arrival_date:
          type: string
          format: date
          title: Arrival Date
          description: The day, in UTC, on which it was stored. Series and date filters use it if `date` is null.
        attributes:
          additionalProperties:
            type: string
          type: object
          title: Attributes
        provider:
          type: string
          title: Provider
        precision:
          type: string
          title: Precision
        created_at:
          type: string
          format: date-time
          title: Created At
      type: object
      required:
      - id
      - image
      - status
      - reason
      - score
      - decision
      - threshold
      - policy_version
      - model
      - model_version
      - warning
      - content_hash
      - patient_id
      - label
      - date
      - arrival_date
      - attributes
      - provider
      - precision
      - created_at
      title: ListedPrediction
    MapAttribute:
      properties:
        groups:
          items:
            type: string
          type: array
          title: Groups
        codes:
          items:
            type: integer
          type: array
          title: Codes
          description: For each point, its index in `groups`, or -1 if unknown.
      type: object
      required:
      - groups
      - codes
      title: MapAttribute
    Member:
      properties:
        id:
          type: string
          title: Id
        image:
          type: string
          title: Image
        cluster:
          type: integer
          title: Cluster
          description: Noise is -1.
        x:
          type: number
          title: X
        y:
          type: number
          title: Y
      type: object
      required:
      - id
      - image
      - cluster
      - x
      - y
      title: Member
    ModelChoice:
      properties:
        model:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Model
          description: A name or `name@version`.
          examples:
          - glaucoma-1
      additionalProperties: false
      type: object
      title: ModelChoice
    OperatingPoint:
      properties:
        threshold:
          type: number
          title: Threshold
        sensitivity:
          anyOf:
          - type: number
          - type: 'null'
          title: Sensitivity
        specificity:
          anyOf:
          - type: number
          - type: 'null'
          title: Specificity
        selection_rate:
          type: number
          title: Selection Rate
      type: object
      required:
      - threshold
      - sensitivity
      - specificity
      - selection_rate
      title: OperatingPoint
      description: The whole cohort's rates at one threshold.
    Page_AuditSummary_:
      properties:
        items:
          items:
            $ref: '#/components/schemas/AuditSummary'
          type: array
          title: Items
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
          title: Next Cursor
          description: The `cursor` of the next page. Null on the last page.
        total:
          type: integer
          title: Total
      type: object
      required:
      - items
      - next_cursor
      - total
      title: Page[AuditSummary]
    Page_DatasetSummary_:
      properties:
        items:
          items:
            $ref: '#/components/schemas/DatasetSummary'
          type: array
          title: Items
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
          title: Next Cursor
          description: The `cursor` of the next page. Null on the last page.
        total:
          type: integer
          title: Total
      type: object
      required:
      - items
      - next_cursor
      - total
      title: Page[DatasetSummary]
    Page_FoundCase_:
      properties:
        items:
          items:
            $ref: '#/components/schemas/FoundCase'
          type: array
          title: Items
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
          title: Next Cursor
          description: The `cursor` of the next page. Null on the last page.
        total:
          type: integer
          title: Total
      type: object
      required:
      - items
      - next_cursor
      - total
      title: Page[FoundCase]
    Page_ListedCase_:
      properties:
        items:
          items:
            $ref: '#/components/schemas/ListedCase'
          type: array
          title: Items
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
          title: Next Cursor
          description: The `cursor` of the next page. Null on the last page.
        total:
          type: integer
          title: Total
      type: object
      required:
      - items
      - next_cursor
      - total
      title: Page[ListedCase]
    Page_ListedPrediction_:
      properties:
        items:
          items:
            $ref: '#/components/schemas/ListedPrediction'
          type: array
          title: Items
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
          title: Next Cursor
          description: The `cursor` of the next page. Null on the last page.
        total:
          type: integer
          title: Total
      type: object
      required:
      - items
      - next_cursor
      - total
      title: Page[ListedPrediction]
    Page_Member_:
      properties:
        items:
          items:
            $ref: '#/components/schemas/Member'
          type: array
          title: Items
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
          title: Next Cursor
          description: The `cursor` of the next page. Null on the last page.
        total:
          type: integer
          title: Total
      type: object
      required:
      - items
      - next_cursor
      - total
      title: Page[Member]
    Page_Policy_:
      properties:
        items:
          items:
            $ref: '#/components/schemas/Policy'
          type: array
          title: Items
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
          title: Next Cursor
          description: The `cursor` of the next page. Null on the last page.
        total:
          type: integer
          title: Total
      type: object
      required:
      - items
      - next_cursor
      - total
      title: Page[Policy]
    PatientsNeeded:
      properties:
        group:
          type: string
          title: Group
        positive:
          type: integer
          title: Positive
        negative:
          type: integer
          title: Negative
      type: object
      required:
      - group
      - positive
      - negative
      title: PatientsNeeded
      description: The approximate number of additional patients of one group that a conclusive verdict needs.
    Performance:
      properties:
        n:
          type: integer
          title: N
          description: Rows with a score and a label; all scored rows if `has_labels` is false.
        n_patients:
          anyOf:
          - type: integer
          - type: 'null'
          title: N Patients
          description: Null when some rows have no patient id.
        least_patients:
          type: number
          title: Least Patients
          description: '`n_patients`, with a row that has no id as half a patient.'
        cell_patients:
          anyOf:
          - additionalProperties:
              type: number
            type: object
          - type: 'null'
          title: Cell Patients
          description: The patients with a row in each cell, such as `tp`, counted as `least_patients` is.
        tp:
          type: integer
          title: Tp
        fp:
          type: integer
          title: Fp
        tn:
          type: integer
          title: Tn
        fn:
          type: integer
          title: Fn
        auc:
          $ref: '#/components/schemas/Estimate'
        sensitivity:
          $ref: '#/components/schemas/Estimate'
        specificity:
          $ref: '#/components/schemas/Estimate'
        ppv:
          $ref: '#/components/schemas/Estimate'
        selection_rate:
          $ref: '#/components/schemas/Estimate'
        npv:
          $ref: '#/components/schemas/Estimate'
        prevalence:
          $ref: '#/components/schemas/Estimate'
        mean_score:
          anyOf:
          - type: number
          - type: 'null'
          title: Mean Score
        out_of_scope:
          type: integer
          title: Out Of Scope
        out_of_scope_rate:
          $ref: '#/components/schemas/Estimate'
        ungradable:
          type: integer
          title: Ungradable
          default: 0
        ungradable_rate:
          $ref: '#/components/schemas/Estimate'
        missing_score:
          type: integer
          title: Missing Score
          default: 0
        missing_score_rate:
          $ref: '#/components/schemas/Estimate'
        labelling:
          $ref: '#/components/schemas/Labelling'
        corrected:
          anyOf:
          - $ref: '#/components/schemas/Corrected'
          - type: 'null'
        adequacy:
          anyOf:
          - type: string
            enum:
            - met
            - below
            - inconclusive
          - type: 'null'
          title: Adequacy
          description: The worst of `floors`; null without any.
        floors:
          additionalProperties:
            $ref: '#/components/schemas/FloorTest'
          type: object
          title: Floors
          description: By metric.
        sensitivity_at_95_specificity:
          anyOf:
          - $ref: '#/components/schemas/Estimate'
          - type: 'null'
        partial_auc:
          anyOf:
          - $ref: '#/components/schemas/Estimate'
          - type: 'null'
          description: Over 90-100% specificity; 0 to 0.1.
        partial_auc_standardized:
          anyOf:
          - $ref: '#/components/schemas/Estimate'
          - type: 'null'
          description: McClish's; chance is 0.5.
        calibration:
          anyOf:
          - $ref: '#/components/schemas/Calibration'
          - type: 'null'
        roc:
          anyOf:
          - items:
              prefixItems:
              - type: number
              - type: number
              type: array
              maxItems: 2
              minItems: 2
            type: array
          - type: 'null'
          title: Roc
          description: Points as (1 - specificity, sensitivity).
      type: object
      required:
      - n
      - n_patients
      - least_patients
      - tp
      - fp
      - tn
      - fn
      - auc
      - sensitivity
      - specificity
      - ppv
      - selection_rate
      - npv
      - prevalence
      - mean_score
      - out_of_scope
      - out_of_scope_rate
      - labelling
      title: Performance
      description: The model's metrics for one group or the whole cohort. A series omits the optional fields.
    PerformanceChange:
      properties:
        auc:
          $ref: '#/components/schemas/Change'
        sensitivity:
          $ref: '#/components/schemas/Change'
        specificity:
          $ref: '#/components/schemas/Change'
      type: object
      required:
      - auc
      - sensitivity
      - specificity
      title: PerformanceChange
    Period:
      properties:
        n:
          type: integer
          title: N
        n_patients:
          anyOf:
          - type: integer
          - type: 'null'
          title: N Patients
        verdict:
          type: string
          enum:
          - disparity
          - within_margin
          - inconclusive
          - exploratory
          title: Verdict
        adequacy:
          anyOf:
          - type: string
            enum:
            - met
            - below
            - inconclusive
          - type: 'null'
          title: Adequacy
          description: The worst of `overall` and of the groups.
        has_labels:
          type: boolean
          title: Has Labels
          description: If false, there is no verdict on accuracy.
          default: true
        summary:
          type: string
          title: Summary
        verification_bias:
          type: boolean
          title: Verification Bias
        overall:
          $ref: '#/components/schemas/Performance'
        attributes:
          additionalProperties:
            $ref: '#/components/schemas/AttributeAudit'
          type: object
          title: Attributes
        period:
          type: string
          title: Period
          description: Such as "2025-03" or "2025-Q1".
        start:
          type: string
          format: date
          title: Start
        end:
          type: string
          format: date
          title: End
      type: object
      required:
      - n
      - n_patients
      - verdict
      - summary
      - verification_bias
      - overall
      - attributes
      - period
      - start
      - end
      title: Period
      description: One week, month or quarter of a series.
    Policy:
      properties:
        sensitivity:
          $ref: '#/components/schemas/Estimate'
        specificity:
          $ref: '#/components/schemas/Estimate'
        thresholds:
          additionalProperties:
            type: number
          type: object
          title: Thresholds
          description: For each group, or for `all`.
        threshold:
          type: number
          title: Threshold
          description: For a case in none of the groups; the only one, without `by`.
        groups:
          additionalProperties:
            $ref: '#/components/schemas/Rates'
          type: object
          title: Groups
        baselines:
          $ref: '#/components/schemas/ThresholdBaselines'
        summary:
          type: string
          title: Summary
        notes:
          items:
            type: string
          type: array
          title: Notes
        min_sensitivity:
          anyOf:
          - type: number
            exclusiveMaximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Min Sensitivity
          description: Choose the highest threshold that holds this sensitivity.
        min_specificity:
          anyOf:
          - type: number
            exclusiveMaximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Min Specificity
          description: Choose the lowest threshold that holds this specificity.
        by:
          anyOf:
          - type: string
            minLength: 1
          - type: 'null'
          title: By
          description: A categorical attribute, such as camera, each of whose groups gets its own threshold.
        confidence:
          type: number
          exclusiveMaximum: 1.0
          minimum: 0.5
          title: Confidence
          description: The probability that the minimum holds in all groups at once.
          default: 0.9
        unit:
          type: string
          enum:
          - image
          - patient
          title: Unit
          description: With `patient`, the minimum applies to each patient's highest score.
          default: image
        one_row_per_patient:
          type: boolean
          title: One Row Per Patient
          description: Rows with no patient id are all different patients.
          default: false
        max_rows_per_patient:
          anyOf:
          - type: integer
            maximum: 1000.0
            minimum: 1.0
          - type: 'null'
          title: Max Rows Per Patient
          description: 'The rows with no id that count as one patient. Default: 2.'
        labelling_ignored_model:
          type: boolean
          title: Labelling Ignored Model
          description: The scores did not influence which cases were labelled.
          default: false
        where:
          additionalProperties:
            items:
              type: string
            type: array
            maxItems: 1000
            minItems: 1
          type: object
          title: Where
          description: 'Use only these groups, such as {"site": ["North"]}.'
        date_from:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          title: Date From
          description: Use images dated on or after this day.
        date_to:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          title: Date To
          description: Use images dated on or before this day.
        model:
          type: string
          title: Model
        model_version:
          type: string
          title: Model Version
        version:
          type: integer
          title: Version
          description: Counts from 1. A prediction's `policy_version` refers to it.
        created_at:
          type: string
          format: date-time
          title: Created At
      type: object
      required:
      - sensitivity
      - specificity
      - thresholds
      - threshold
      - summary
      - model
      - model_version
      - version
      - created_at
      title: Policy
      description: One version of a dataset's policy.
    PolicyDefinition:
      properties:
        sensitivity:
          $ref: '#/components/schemas/Estimate'
        specificity:
          $ref: '#/components/schemas/Estimate'
        thresholds:
          additionalProperties:
            type: number
          type: object
          title: Thresholds
          description: For each group, or for `all`.
        threshold:
          type: number
          title: Threshold
          description: For a case in none of the groups; the only one, without `by`.
        groups:
          additionalProperties:
            $ref: '#/components/schemas/Rates'
          type: object
          title: Groups
        baselines:
          $ref: '#/components/schemas/ThresholdBaselines'
        summary:
          type: string
          title: Summary
        notes:
          items:
            type: string
          type: array
          title: Notes
        min_sensitivity:
          anyOf:
          - type: number
            exclusiveMaximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Min Sensitivity
          description: Choose the highest threshold that holds this sensitivity.
        min_specificity:
          anyOf:
          - type: number
            exclusiveMaximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Min Specificity
          description: Choose the lowest threshold that holds this specificity.
        by:
          anyOf:
          - type: string
            minLength: 1
          - type: 'null'
          title: By
          description: A categorical attribute, such as camera, each of whose groups gets its own threshold.
        confidence:
          type: number
          exclusiveMaximum: 1.0
          minimum: 0.5
          title: Confidence
          description: The probability that the minimum holds in all groups at once.
          default: 0.9
        unit:
          type: string
          enum:
          - image
          - patient
          title: Unit
          description: With `patient`, the minimum applies to each patient's highest score.
          default: image
        one_row_per_patient:
          type: boolean
          title: One Row Per Patient
          description: Rows with no patient id are all different patients.
          default: false
        max_rows_per_patient:
          anyOf:
          - type: integer
            maximum: 1000.0
            minimum: 1.0
          - type: 'null'
          title: Max Rows Per Patient
          description: 'The rows with no id that count as one patient. Default: 2.'
        labelling_ignored_model:
          type: boolean
          title: Labelling Ignored Model
          description: The scores did not influence which cases were labelled.
          default: false
        where:
          additionalProperties:
            items:
              type: string
            type: array
            maxItems: 1000
            minItems: 1
          type: object
          title: Where
          description: 'Use only these groups, such as {"site": ["North"]}.'
        date_from:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          title: Date From
          description: Use images dated on or after this day.
        date_to:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          title: Date To
          description: Use images dated on or before this day.
        model:
          type: string
          title: Model
        model_version:
          type: string
          title: Model Version
      type: object
      required:
      - sensitivity
      - specificity
      - thresholds
      - threshold
      - summary
      - model
      - model_version
      title: PolicyDefinition
      description: A model and its thresholds, with the settings that chose them and their rates at that time.
    PolicyRequest:
      properties:
        min_sensitivity:
          anyOf:
          - type: number
            exclusiveMaximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Min Sensitivity
          description: Choose the highest threshold that holds this sensitivity.
        min_specificity:
          anyOf:
          - type: number
            exclusiveMaximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Min Specificity
          description: Choose the lowest threshold that holds this specificity.
        by:
          anyOf:
          - type: string
            maxLength: 10000
            minLength: 1
          - type: 'null'
          title: By
          description: A categorical attribute, such as camera, each of whose groups gets its own threshold.
        confidence:
          type: number
          exclusiveMaximum: 1.0
          minimum: 0.5
          title: Confidence
          description: The probability that the minimum holds in all groups at once.
          default: 0.9
        unit:
          type: string
          enum:
          - image
          - patient
          title: Unit
          description: With `patient`, the minimum applies to each patient's highest score.
          default: image
        one_row_per_patient:
          type: boolean
          title: One Row Per Patient
          description: Rows with no patient id are all different patients.
          default: false
        max_rows_per_patient:
          anyOf:
          - type: integer
            maximum: 1000.0
            minimum: 1.0
          - type: 'null'
          title: Max Rows Per Patient
          description: 'The rows with no id that count as one patient. Default: 2.'
        labelling_ignored_model:
          type: boolean
          title: Labelling Ignored Model
          description: The scores did not influence which cases were labelled.
          default: false
        where:
          additionalProperties:
            items:
              type: string
              maxLength: 10000
            type: array
            maxItems: 1000
            minItems: 1
          propertyNames:
            maxLength: 10000
          type: object
          title: Where
          description: 'Use only these groups, such as {"site": ["North"]}.'
        date_from:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          title: Date From
          description: Use images dated on or after this day.
        date_to:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          title: Date To
          description: Use images dated on or before this day.
        model:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Model
          description: 'A name, a version or `name@version`. Default: the policy''s, the dataset''s only one, or the server''s
            default.'
        threshold:
          anyOf:
          - type: number
            maximum: 1.0
            minimum: 0.0
          - type: 'null'
          title: Threshold
          description: One threshold for every case.
        thresholds:
          anyOf:
          - additionalProperties:
              type: number
              maximum: 1.0
              minimum: 0.0
            propertyNames:
              maxLength: 10000
            type: object
            maxProperties: 1000
            minProperties: 1
          - type: 'null'
          title: Thresholds
          description: A threshold for each group of `by`. Any other case gets the lowest.
      additionalProperties: false
      type: object
      title: PolicyRequest
      description: 'A model and its thresholds: given, chosen for a minimum, or else the model''s own.'
      examples:
      - by: camera
        min_sensitivity: 0.85
      - threshold: 0.4
    Prediction:
      properties:
        id:
          type: string
          title: Id
          description: The id of the case.
        image:
          type: string
          title: Image
        status:
          type: string
          enum:
          - ok
          - unfamiliar
          - ungradable
          - out_of_scope
          title: Status
        reason:
          anyOf:
          - type: string
          - type: 'null'
          title: Reason
          description: 'Null unless `status` is `ungradable`: disc_missing, blurred, dark, covered, washed_out.'
        score:
          anyOf:
          - type: number
          - type: 'null'
          title: Score
          description: Null when the image is out of scope or ungradable.
        decision:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Decision
          description: Whether score >= threshold. Null unless `status` is `ok`.
        threshold:
          type: number
          title: Threshold
          description: The one that applied when the prediction was stored.
        policy_version:
          anyOf:
          - type: integer
          - type: 'null'
          title: Policy Version
          description: The policy that set `threshold`; null for the model's own.
        model:
          type: string
          title: Model
        model_version:
          type: string
          title: Model Version
        warning:
          anyOf:
          - type: string
          - type: 'null'
          title: Warning
          description: Present when the model has no validation.
      type: object
      required:
      - id
      - image
      - status
      - reason
      - score
      - decision
      - threshold
      - policy_version
      - model
      - model_version
      - warning
      title: Prediction
    Predictions:
      properties:
        predictions:
          items:
            $ref: '#/components/schemas/Prediction'
          type: array
          title: Predictions
          description: In request order.
        columns_left_out:
          items:
            type: string
          type: array
          title: Columns Left Out
          description: The manifest's columns that were not stored.
        columns:
          items:
            $ref: '#/components/schemas/ColumnReading'
          type: array
          title: Columns
          description: How each of the manifest's columns was parsed.
        table_notes:
          items:
            type: string
          type: array
          title: Table Notes
          description: What was left out of the table or reinterpreted, and why.
          default: []
        shared_images:
          items:
            type: string
          type: array
          title: Shared Images
          description: Uploaded images that the dataset has under several patient ids. Audits merge those ids.
          default: []
      type: object
      required:
      - predictions
      - columns_left_out
      - columns
      title: Predictions
    PreviewForm:
      properties:
        keep:
          title: Keep
          description: Extra columns to store as attributes.
          items:
            type: string
            maxLength: 10000
          type: array
        file:
          type: string
          format: binary
          contentMediaType: application/octet-stream
          title: File
        kind:
          type: string
          enum:
          - scores
          - manifest
          - corrections
          title: Kind
          default: scores
        file_names:
          title: File Names
          description: A UTF-8 file with the name of one image per line, to match to a manifest.
          type: string
          format: binary
          contentMediaType: application/octet-stream
        missing_values:
          title: Missing Values
          description: More values that mean missing, such as `999`. Separate several with commas.
          type: string
          maxLength: 10000
        literal_values:
          title: Literal Values
          description: Values that do not mean missing, such as `NA`. Separate several with commas.
          type: string
          maxLength: 10000
        score_column:
          title: Score Column
          description: The column of model scores.
          type: string
          maxLength: 10000
        label_column:
          title: Label Column
          description: The column of true labels.
          type: string
          maxLength: 10000
        patient_column:
          title: Patient Column
          description: The column of patient ids.
          type: string
          maxLength: 10000
        image_column:
          title: Image Column
          description: The column of image file names.
          type: string
          maxLength: 10000
        date_column:
          title: Date Column
          description: The column with each image's date.
          type: string
          maxLength: 10000
        predicted_class_column:
          title: Predicted Class Column
          description: The column of predicted classes, if each score is the confidence in that class.
          type: string
          maxLength: 10000
        image_prefix:
          title: Image Prefix
          description: A directory to remove from the start of each image name in the table.
          type: string
          maxLength: 10000
        positive_label:
          title: Positive Label
          description: The label value that means glaucoma. Separate several with commas.
          type: string
          maxLength: 10000
        negative_label:
          title: Negative Label
          description: The label value that means no glaucoma. Separate several with commas.
          type: string
          maxLength: 10000
        ignored_label:
          title: Ignored Label
          description: A label value, such as `suspect`, whose rows are excluded from audits and training. Separate several
            with commas.
          type: string
          maxLength: 10000
        empty_label:
          title: Empty Label
          description: 'What an empty label cell means. Default: the row is unlabelled.'
          type: string
          enum:
          - negative
          - positive
        date_order:
          title: Date Order
          description: Whether 01/02/2024 has the day first (`dmy`) or the month first (`mdy`).
          type: string
          enum:
          - dmy
          - mdy
        sheet:
          title: Sheet
          description: The sheet to read, in a workbook with several.
          type: string
          maxLength: 10000
        encoding:
          title: Encoding
          description: 'A text file''s encoding, such as `gbk`. Default: UTF-8, UTF-16 or Windows-1252.'
          type: string
          maxLength: 10000
      additionalProperties: false
      type: object
      required:
      - file
      title: PreviewForm
    Prompts:
      properties:
        negative:
          anyOf:
          - type: string
          - items:
              type: string
            type: array
          title: Negative
        positive:
          anyOf:
          - type: string
          - items:
              type: string
            type: array
          title: Positive
      additionalProperties: false
      type: object
      required:
      - negative
      - positive
      title: Prompts
      description: The class prompts of a zero-shot classifier. A list stands for the mean of its prompts' embeddings.
    Provenance:
      properties:
        source:
          type: string
          title: Source
          description: The published weights that the model uses or was initialized from.
        description:
          type: string
          title: Description
        stock:
          type: boolean
          title: Stock
          description: The weights are as published, with no further training.
          default: false
        details:
          additionalProperties:
            $ref: '#/components/schemas/JsonValue'
          type: object
          title: Details
          description: Settings, seed, versions or a data hash.
          default: {}
      additionalProperties: false
      type: object
      required:
      - source
      - description
      title: Provenance
      description: The origin of a model's weights.
    ProxyGroup:
      properties:
        id:
          type: integer
          title: Id
        size:
          type: integer
          title: Size
          description: The number of cases.
        n_patients:
          type: integer
          title: N Patients
          description: Distinct patients. An image without a patient id counts as one.
        stability:
          type: number
          title: Stability
          description: Mean Jaccard index with its best match in reruns on 80% of the patients. Below 0.5, most of the cluster
            is not reproduced.
        typical:
          items:
            $ref: '#/components/schemas/EmbeddedCase'
          type: array
          title: Typical
          description: Its most typical cases, each of a different patient.
      type: object
      required:
      - id
      - size
      - n_patients
      - stability
      - typical
      title: ProxyGroup
      description: One cluster. Clusters are numbered from 0, in descending order of patient count.
    Rates:
      properties:
        sensitivity:
          $ref: '#/components/schemas/Estimate'
        specificity:
          $ref: '#/components/schemas/Estimate'
      type: object
      required:
      - sensitivity
      - specificity
      title: Rates
      description: Rates on the labelled rows. A rate of fewer than 10 patients is null.
    Rescoring:
      properties:
        model:
          type: string
          title: Model
        model_version:
          type: string
          title: Model Version
        warning:
          anyOf:
          - type: string
          - type: 'null'
          title: Warning
        scored:
          type: integer
          title: Scored
          description: Cases that now have a prediction by this model.
        need_upload:
          type: integer
          title: Need Upload
          description: Cases that have no embedding by this model's encoder.
      type: object
      required:
      - model
      - model_version
      - warning
      - scored
      - need_upload
      title: Rescoring
    RowAccount:
      properties:
        total:
          type: integer
          title: Total
        duplicate_image:
          type: integer
          title: Duplicate Image
          description: Duplicates of an image, which is counted once.
        conflicting_labels:
          type: integer
          title: Conflicting Labels
          description: Images whose duplicates have conflicting labels.
        filtered_out:
          type: integer
          title: Filtered Out
          description: Rows outside the filters, or with an ignored label.
        merged_by_patient:
          type: integer
          title: Merged By Patient
          description: With unit=patient, the rows beyond one per patient.
          default: 0
        out_of_scope:
          type: integer
          title: Out Of Scope
        ungradable:
          type: integer
          title: Ungradable
          description: Retina photographs whose disc cannot be judged.
          default: 0
        missing_score:
          type: integer
          title: Missing Score
          description: Rows with no score, and no status that explains it.
          default: 0
        unlabelled:
          type: integer
          title: Unlabelled
          description: Scored rows with no label in this audit. See `outside_batch`.
        used:
          type: integer
          title: Used
        unfamiliar:
          type: integer
          title: Unfamiliar
          description: Used rows that the model marked as unfamiliar.
        without_patient_id:
          type: integer
          title: Without Patient Id
          description: Used rows with no patient id.
        shared_by_patients:
          type: integer
          title: Shared By Patients
          description: Identical images under several patient ids. Those ids count as one patient.
          default: 0
        outside_batch:
          type: integer
          title: Outside Batch
          description: In the audit of a batch, the other scored cases, whose stored labels are not used.
          default: 0
        dated_by_arrival:
          type: integer
          title: Dated By Arrival
          description: In a series or a date filter, undated cases for which the day of arrival was used.
          default: 0
        attribute_missing:
          additionalProperties:
            type: integer
          type: object
          title: Attribute Missing
          description: Used rows that lack each attribute.
      type: object
      required:
      - total
      - duplicate_image
      - conflicting_labels
      - filtered_out
      - out_of_scope
      - unlabelled
      - used
      - unfamiliar
      - without_patient_id
      - attribute_missing
      title: RowAccount
      description: Row counts by outcome. The nine counts after `total` sum to it.
    RunList:
      properties:
        runs:
          items:
            $ref: '#/components/schemas/RunState'
          type: array
          title: Runs
          description: Newest first.
      type: object
      required:
      - runs
      title: RunList
    RunState:
      properties:
        run_id:
          type: string
          title: Run Id
        status:
          type: string
          enum:
          - queued
          - running
          - done
          - failed
          - cancelled
          title: Status
        method:
          type: string
          enum:
          - split-kmeans
          - tsne-dbscan
          title: Method
        encoder:
          type: string
          title: Encoder
        stage:
          anyOf:
          - type: string
          - type: 'null'
          title: Stage
          description: The worker's current step.
        progress:
          type: number
          title: Progress
          description: The completed fraction, from 0 to 1.
        error:
          anyOf:
          - type: string
          - type: 'null'
          title: Error
        created_at:
          type: string
          format: date-time
          title: Created At
      type: object
      required:
      - run_id
      - status
      - method
      - encoder
      - stage
      - progress
      - error
      - created_at
      title: RunState
    SearchRequest:
      properties:
        patient_id:
          anyOf:
          - type: string
            maxLength: 10000
          - type: integer
          - type: 'null'
          title: Patient Id
          description: The whole id. If no case has it, it is looked for under any DICOM issuer.
        image:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Image
          description: A file name, with or without directories and extension.
        status:
          anyOf:
          - type: string
            enum:
            - ok
            - unfamiliar
            - ungradable
            - out_of_scope
          - type: 'null'
          title: Status
        decision:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Decision
        labelled:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Labelled
        date_from:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          title: Date From
          description: An undated case counts under its `arrival_date`.
        date_to:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          title: Date To
        model:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Model
          description: 'Whose predictions to show and filter by. Default: the policy''s model, or the only one. Without `status`
            and `decision`, the latest of several.'
        limit:
          type: integer
          maximum: 1000.0
          minimum: 1.0
          title: Limit
          default: 100
        cursor:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Cursor
          description: The `next_cursor` of the previous page.
      additionalProperties: false
      type: object
      title: SearchRequest
      examples:
      - patient_id: P-0042
      - date_from: '2025-01-01'
        decision: true
        labelled: false
    SeriesForm:
      properties:
        period:
          type: string
          enum:
          - week
          - month
          - quarter
          title: Period
          default: quarter
        by:
          title: By
          description: Such as `race,sex` or `race*sex`.
          items:
            type: string
            maxLength: 10000
          type: array
          maxItems: 50
        threshold:
          title: Threshold
          description: 'A decision is positive when score >= threshold. Default: the model''s threshold, or else 0.5 for scores
            between 0 and 1.'
          type: number
        margin:
          type: number
          exclusiveMaximum: 1.0
          minimum: 0.001
          title: Margin
          description: The smallest gap in AUC, sensitivity or specificity that matters, as a fraction.
          default: 0.05
        one_row_per_patient:
          type: boolean
          title: One Row Per Patient
          description: Rows with no patient id are all different patients. The same as max_rows_per_patient=1.
          default: false
        max_rows_per_patient:
          title: Max Rows Per Patient
          description: The most rows without a patient id that one patient can have, such as 2 for both eyes. By default it
            is unknown, and a verdict must hold even if such rows are all one patient's.
          type: integer
          maximum: 1000.0
          minimum: 1.0
        unit:
          type: string
          enum:
          - image
          - patient
          title: Unit
          description: '`patient` audits one row per patient, with the highest score and label.'
          default: image
        min_sensitivity:
          title: Min Sensitivity
          description: The lowest acceptable value, as a fraction. It sets `adequacy`, overall and for each group.
          type: number
          exclusiveMaximum: 1.0
          exclusiveMinimum: 0.0
        min_specificity:
          title: Min Specificity
          description: The lowest acceptable value, as a fraction. It sets `adequacy`, overall and for each group.
          type: number
          exclusiveMaximum: 1.0
          exclusiveMinimum: 0.0
        min_auc:
          title: Min Auc
          description: The lowest acceptable value, as a fraction. It sets `adequacy`, overall and for each group.
          type: number
          exclusiveMaximum: 1.0
          exclusiveMinimum: 0.0
        adjust_for:
          items:
            type: string
            maxLength: 10000
          type: array
          maxItems: 5
          title: Adjust For
          description: Covariates, such as `camera,age`.
        seed:
          type: integer
          exclusiveMaximum: 9.223372036854776e+18
          minimum: 0.0
          title: Seed
          description: Random seed for each gap's `chance`.
          default: 0
        bands:
          additionalProperties:
            items:
              type: number
            type: array
            maxItems: 99
            minItems: 1
          propertyNames:
            maxLength: 10000
          type: object
          title: Bands
          description: 'Increasing cut points for numeric attributes, such as {"age": [50, 70]}. A band includes its lower
            cut point.'
        target_sensitivity:
          title: Target Sensitivity
          description: Use the highest threshold that reaches this sensitivity.
          type: number
          maximum: 1.0
          exclusiveMinimum: 0.0
        target_specificity:
          title: Target Specificity
          description: Use the lowest threshold that reaches this specificity.
          type: number
          maximum: 1.0
          exclusiveMinimum: 0.0
        labelling_ignored_model:
          type: boolean
          title: Labelling Ignored Model
          description: The model's output did not influence which cases were labelled, so the test for verification bias is
            skipped.
          default: false
        where:
          additionalProperties:
            items:
              type: string
              maxLength: 10000
            type: array
            maxItems: 1000
            minItems: 1
          propertyNames:
            maxLength: 10000
          type: object
          title: Where
          description: 'Keep only these groups, such as {"site": ["North"]}. Case-insensitive.'
        date_from:
          title: Date From
          description: Keep images dated on or after this day.
          type: string
          format: date
        date_to:
          title: Date To
          description: Keep images dated on or before this day.
          type: string
          format: date
        store:
          title: Store
          description: 'Keep the result, and a batch''s labels, which needs the scope `write`. With false, `read` is enough.
            Default: true, except for a key with only `read` that sends no rows.'
          type: boolean
        file:
          type: string
          format: binary
          contentMediaType: application/octet-stream
          title: File
          description: 'A table (CSV, TSV, xlsx, Parquet or JSON Lines) with a row for each image: `score`, `label`, `patient_id`,
            attributes and, for a series, `date`. For example:


            ```

            score,label,patient_id,sex,age

            0.82,1,P-0042,female,67

            ```'
        dataset:
          title: Dataset
          description: The dataset to store the audit under.
          type: string
          maxLength: 100
          minLength: 1
        missing_values:
          title: Missing Values
          description: More values that mean missing, such as `999`. Separate several with commas.
          type: string
          maxLength: 10000
        literal_values:
          title: Literal Values
          description: Values that do not mean missing, such as `NA`. Separate several with commas.
          type: string
          maxLength: 10000
        score_column:
          title: Score Column
          description: The column of model scores.
          type: string
          maxLength: 10000
        label_column:
          title: Label Column
          description: The column of true labels.
          type: string
          maxLength: 10000
        patient_column:
          title: Patient Column
          description: The column of patient ids.
          type: string
          maxLength: 10000
        image_column:
          title: Image Column
          description: The column of image file names.
          type: string
          maxLength: 10000
        date_column:
          title: Date Column
          description: The column with each image's date.
          type: string
          maxLength: 10000
        predicted_class_column:
          title: Predicted Class Column
          description: The column of predicted classes, if each score is the confidence in that class.
          type: string
          maxLength: 10000
        image_prefix:
          title: Image Prefix
          description: A directory to remove from the start of each image name in the table.
          type: string
          maxLength: 10000
        positive_label:
          title: Positive Label
          description: The label value that means glaucoma. Separate several with commas.
          type: string
          maxLength: 10000
        negative_label:
          title: Negative Label
          description: The label value that means no glaucoma. Separate several with commas.
          type: string
          maxLength: 10000
        ignored_label:
          title: Ignored Label
          description: A label value, such as `suspect`, whose rows are excluded from audits and training. Separate several
            with commas.
          type: string
          maxLength: 10000
        empty_label:
          title: Empty Label
          description: 'What an empty label cell means. Default: the row is unlabelled.'
          type: string
          enum:
          - negative
          - positive
        date_order:
          title: Date Order
          description: Whether 01/02/2024 has the day first (`dmy`) or the month first (`mdy`).
          type: string
          enum:
          - dmy
          - mdy
        sheet:
          title: Sheet
          description: The sheet to read, in a workbook with several.
          type: string
          maxLength: 10000
        encoding:
          title: Encoding
          description: 'A text file''s encoding, such as `gbk`. Default: UTF-8, UTF-16 or Windows-1252.'
          type: string
          maxLength: 10000
      additionalProperties: false
      type: object
      required:
      - file
      title: SeriesForm
    SeriesRecord:
      properties:
        id:
          type: string
          title: Id
          description: A hash of the rows, settings and result. A repeated request has the same id.
        dataset:
          anyOf:
          - type: string
          - type: 'null'
          title: Dataset
        warning:
          anyOf:
          - type: string
          - type: 'null'
          title: Warning
          description: Set if a model has no validation. A comparison's names the model.
        columns:
          items:
            $ref: '#/components/schemas/ColumnReading'
          type: array
          title: Columns
          description: How each column of a table was parsed.
        source_file:
          anyOf:
          - type: string
          - type: 'null'
          title: Source File
          description: The name of the uploaded table that a stored record was first computed from.
        table_notes:
          items:
            type: string
          type: array
          title: Table Notes
          description: What was left out of the table or reinterpreted, and why.
          default: []
        trained_on:
          $ref: '#/components/schemas/TrainedOn'
          default:
            rows: 0
            patients: 0
        cluster_run:
          anyOf:
          - type: string
          - type: 'null'
          title: Cluster Run
          description: The run that defines the attribute `cluster`.
        policy_version:
          anyOf:
          - type: integer
          - type: 'null'
          title: Policy Version
          description: The dataset's policy at the time, if it is for an audited model.
        erased_rows:
          type: integer
          title: Erased Rows
          description: Rows erased later. The statistics still include all but `recomputed_without`.
          default: 0
        recomputed_without:
          type: integer
          title: Recomputed Without
          description: Erased rows without which the statistics were recomputed, because a small group exposed them.
          default: 0
        stored:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Stored
          description: False if the service did not keep this result, so that `id` cannot be fetched. Otherwise absent.
        rejected:
          anyOf:
          - items:
              $ref: '#/components/schemas/ErrorDetail'
            type: array
          - type: 'null'
          title: Rejected
          description: 'Only in the response to a batch with `on_error=skip`: the problems of the skipped rows.'
        model:
          anyOf:
          - type: string
          - type: 'null'
          title: Model
          description: Null for external scores.
        model_version:
          anyOf:
          - type: string
          - type: 'null'
          title: Model Version
        threshold:
          type: number
          title: Threshold
        threshold_source:
          type: string
          enum:
          - given
          - model
          - policy
          - policy_by_group
          - assumed
          - target_sensitivity
          - target_specificity
          title: Threshold Source
        threshold_assumed:
          type: boolean
          title: Threshold Assumed
        threshold_optimistic:
          type: boolean
          title: Threshold Optimistic
          description: The threshold was chosen on the audited rows.
        rows:
          $ref: '#/components/schemas/RowAccount'
        input_warnings:
          items:
            type: string
            enum:
            - reversed
            - dominant_patient
            - binary_scores
            - perfect_separation
            - row_thresholds
            - shared_images
          type: array
          title: Input Warnings
          description: Signs of a mistake in the input. `notes` explains each.
        notes:
          items:
            type: string
          type: array
          title: Notes
        settings:
          $ref: '#/components/schemas/AuditSettings'
        period:
          type: string
          enum:
          - week
          - month
          - quarter
          title: Period
        n:
          type: integer
          title: N
        verdict:
          type: string
          enum:
          - disparity
          - within_margin
          - inconclusive
          - exploratory
          title: Verdict
        adequacy:
          anyOf:
          - type: string
            enum:
            - met
            - below
            - inconclusive
          - type: 'null'
          title: Adequacy
          description: The worst of the periods'.
        has_labels:
          type: boolean
          title: Has Labels
          description: If false, there is no verdict on accuracy.
          default: true
        summary:
          type: string
          title: Summary
        periods:
          items:
            $ref: '#/components/schemas/Period'
          type: array
          title: Periods
        declines:
          items:
            $ref: '#/components/schemas/Decline'
          type: array
          title: Declines
          description: Everyone's first, then the groups'.
        provisional_declines:
          items:
            $ref: '#/components/schemas/Decline'
          type: array
          title: Provisional Declines
          description: The declines if a patient has at most two rows, when only missing patient ids prevent them.
        kind:
          type: string
          const: series
          title: Kind
          default: series
      type: object
      required:
      - id
      - dataset
      - warning
      - columns
      - model
      - model_version
      - threshold
      - threshold_source
      - threshold_assumed
      - threshold_optimistic
      - rows
      - notes
      - settings
      - period
      - n
      - verdict
      - summary
      - periods
      title: SeriesRecord
    SeriesRequest:
      properties:
        period:
          type: string
          enum:
          - week
          - month
          - quarter
          title: Period
          default: quarter
        by:
          anyOf:
          - items:
              type: string
              maxLength: 10000
            type: array
            maxItems: 50
          - type: 'null'
          title: By
          description: 'Attributes to audit. "race*sex" is an intersection. Default: all but "cluster".'
        threshold:
          anyOf:
          - type: number
          - type: 'null'
          title: Threshold
          description: 'A decision is positive when score >= threshold. Default: the model''s threshold, or else 0.5 for scores
            between 0 and 1.'
        margin:
          type: number
          exclusiveMaximum: 1.0
          minimum: 0.001
          title: Margin
          description: The smallest gap in AUC, sensitivity or specificity that matters, as a fraction.
          default: 0.05
        one_row_per_patient:
          type: boolean
          title: One Row Per Patient
          description: Rows with no patient id are all different patients. The same as max_rows_per_patient=1.
          default: false
        max_rows_per_patient:
          anyOf:
          - type: integer
            maximum: 1000.0
            minimum: 1.0
          - type: 'null'
          title: Max Rows Per Patient
          description: The most rows without a patient id that one patient can have, such as 2 for both eyes. By default it
            is unknown, and a verdict must hold even if such rows are all one patient's.
        unit:
          type: string
          enum:
          - image
          - patient
          title: Unit
          description: '`patient` audits one row per patient, with the highest score and label.'
          default: image
        min_sensitivity:
          anyOf:
          - type: number
            exclusiveMaximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Min Sensitivity
          description: The lowest acceptable value, as a fraction. It sets `adequacy`, overall and for each group.
        min_specificity:
          anyOf:
          - type: number
            exclusiveMaximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Min Specificity
          description: The lowest acceptable value, as a fraction. It sets `adequacy`, overall and for each group.
        min_auc:
          anyOf:
          - type: number
            exclusiveMaximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Min Auc
          description: The lowest acceptable value, as a fraction. It sets `adequacy`, overall and for each group.
        adjust_for:
          items:
            type: string
            maxLength: 10000
          type: array
          maxItems: 5
          title: Adjust For
          description: Covariates, such as ["camera"], on which each attribute's gaps are also standardized.
        seed:
          type: integer
          exclusiveMaximum: 9.223372036854776e+18
          minimum: 0.0
          title: Seed
          description: Random seed for each gap's `chance`.
          default: 0
        bands:
          additionalProperties:
            items:
              type: number
            type: array
            maxItems: 99
            minItems: 1
          propertyNames:
            maxLength: 10000
          type: object
          title: Bands
          description: 'Increasing cut points for numeric attributes, such as {"age": [50, 70]}. A band includes its lower
            cut point.'
        target_sensitivity:
          anyOf:
          - type: number
            maximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Target Sensitivity
          description: Use the highest threshold that reaches this sensitivity.
        target_specificity:
          anyOf:
          - type: number
            maximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Target Specificity
          description: Use the lowest threshold that reaches this specificity.
        labelling_ignored_model:
          type: boolean
          title: Labelling Ignored Model
          description: The model's output did not influence which cases were labelled, so the test for verification bias is
            skipped.
          default: false
        where:
          additionalProperties:
            items:
              type: string
              maxLength: 10000
            type: array
            maxItems: 1000
            minItems: 1
          propertyNames:
            maxLength: 10000
          type: object
          title: Where
          description: 'Keep only these groups, such as {"site": ["North"]}. Case-insensitive.'
        date_from:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          title: Date From
          description: Keep images dated on or after this day.
        date_to:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          title: Date To
          description: Keep images dated on or before this day.
        on_error:
          type: string
          enum:
          - abort
          - skip
          title: On Error
          description: If a row is invalid, matches no case or conflicts, `abort` stores nothing. `skip` stores the other
            rows, and lists the problems in `rejected`.
          default: abort
        store:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Store
          description: 'Keep the result, and a batch''s labels, which needs the scope `write`. With false, `read` is enough.
            Default: true, except for a key with only `read` that sends no rows.'
        missing_values:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Missing Values
          description: More values that mean missing, such as `999`. Separate several with commas.
        literal_values:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Literal Values
          description: Values that do not mean missing, such as `NA`. Separate several with commas.
        dataset:
          anyOf:
          - type: string
            maxLength: 100
            minLength: 1
          - type: 'null'
          title: Dataset
          description: 'The dataset to audit (default: `default`), or to store an audit of external scores under.'
        model:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
          title: Model
          description: A name, a version or `name@version`.
        rows:
          anyOf:
          - items:
              $ref: '#/components/schemas/AuditRow'
            type: array
          - type: 'null'
          title: Rows
          description: 'Default: all the dataset''s predictions.'
      additionalProperties: false
      type: object
      title: SeriesRequest
      examples:
      - by:
        - sex
        dataset: clinic
        period: quarter
        where:
          site:
          - North
    ServedModel:
      properties:
        name:
          type: string
          title: Name
        version:
          type: string
          title: Version
        default:
          type: boolean
          title: Default
          description: Whether it scores requests that omit `model`.
        encoder_id:
          type: string
          title: Encoder Id
          description: Equal for models whose embeddings are interchangeable.
        threshold:
          anyOf:
          - type: number
          - type: 'null'
          title: Threshold
          description: Null for an embedding-only model.
        provider:
          type: string
          title: Provider
          description: The onnxruntime execution provider in use.
        precision:
          type: string
          title: Precision
        warning:
          anyOf:
          - type: string
          - type: 'null'
          title: Warning
        card:
          $ref: '#/components/schemas/Card'
      type: object
      required:
      - name
      - version
      - default
      - encoder_id
      - threshold
      - provider
      - precision
      - warning
      - card
      title: ServedModel
    ServedModels:
      properties:
        models:
          items:
            $ref: '#/components/schemas/ServedModel'
          type: array
          title: Models
      type: object
      required:
      - models
      title: ServedModels
    SignalShift:
      properties:
        verdict:
          anyOf:
          - type: string
            enum:
            - shifted
            - inconclusive
            - steady
          - type: 'null'
          title: Verdict
          description: Null if the period is in the first reference.
        estimate:
          $ref: '#/components/schemas/Estimate'
          description: The rate or mean score. Null for embeddings.
        reference:
          anyOf:
          - type: number
          - type: 'null'
          title: Reference
          description: Its value in the reference.
        shift:
          $ref: '#/components/schemas/Estimate'
          description: The distance from the reference in standard deviations, less what chance adds.
        p_adjusted:
          anyOf:
          - type: number
          - type: 'null'
          title: P Adjusted
          description: Corrected over all signals and periods.
      type: object
      required:
      - verdict
      - estimate
      title: SignalShift
      description: One signal in one period, against the period's reference.
    SlicePart:
      properties:
        n:
          type: integer
          title: N
        n_patients:
          anyOf:
          - type: integer
          - type: 'null'
          title: N Patients
          description: Null when some cases have no patient id.
        auc:
          $ref: '#/components/schemas/Estimate'
        prevalence:
          $ref: '#/components/schemas/Estimate'
      type: object
      required:
      - n
      - n_patients
      - auc
      - prevalence
      title: SlicePart
      description: The model's performance on the held-out patients inside or outside a slice.
    Speed:
      properties:
        hardware:
          type: string
          title: Hardware
        ms_per_image:
          type: number
          title: Ms Per Image
          description: Latency with one image at a time.
        images_per_second:
          type: number
          title: Images Per Second
          description: Throughput with all cores in use.
      additionalProperties: false
      type: object
      required:
      - hardware
      - ms_per_image
      - images_per_second
      title: Speed
      description: Speed from file bytes to embedding, on the machine that fitted the model. Excludes HTTP and storage.
    StoredEmbeddings:
      properties:
        count:
          type: integer
          title: Count
          description: Cases that have an embedding from this file.
        encoder:
          type: string
          title: Encoder
        dimension:
          type: integer
          title: Dimension
        columns_left_out:
          items:
            type: string
          type: array
          title: Columns Left Out
        table_notes:
          items:
            type: string
          type: array
          title: Table Notes
          description: What was left out of the table or reinterpreted, and why.
          default: []
      type: object
      required:
      - count
      - encoder
      - dimension
      - columns_left_out
      title: StoredEmbeddings
    SweepPoint:
      properties:
        threshold:
          type: number
          title: Threshold
        tpr_gap:
          anyOf:
          - type: number
          - type: 'null'
          title: Tpr Gap
        fpr_gap:
          anyOf:
          - type: number
          - type: 'null'
          title: Fpr Gap
        deodds:
          anyOf:
          - type: number
          - type: 'null'
          title: Deodds
        dpd:
          anyOf:
          - type: number
          - type: 'null'
          title: Dpd
        precision_disparity:
          anyOf:
          - type: number
          - type: 'null'
          title: Precision Disparity
      type: object
      required:
      - threshold
      - tpr_gap
      - fpr_gap
      - deodds
      - dpd
      - precision_disparity
      title: SweepPoint
      description: An attribute's gaps at one threshold, as point values.
    TablePreview:
      properties:
        rows:
          type: integer
          title: Rows
        labelled:
          type: integer
          title: Labelled
        positive:
          type: integer
          title: Positive
        patients:
          type: integer
          title: Patients
        columns:
          items:
            $ref: '#/components/schemas/ColumnReading'
          type: array
          title: Columns
        table_notes:
          items:
            type: string
          type: array
          title: Table Notes
          description: What was left out of the table or reinterpreted, and why.
        rows_without_file:
          items:
            type: string
          type: array
          title: Rows Without File
          description: The rows of a manifest that match none of `file_names`.
      type: object
      required:
      - rows
      - labelled
      - positive
      - patients
      - columns
      - table_notes
      - rows_without_file
      title: TablePreview
    ThresholdBaselines:
      properties:
        previous:
          anyOf:
          - $ref: '#/components/schemas/Rates'
          - type: 'null'
          description: At the thresholds that applied before.
        empirical:
          anyOf:
          - $ref: '#/components/schemas/Rates'
          - type: 'null'
          description: At those that just reach the minimum, and miss it about half the time.
        pooled:
          anyOf:
          - $ref: '#/components/schemas/Rates'
          - type: 'null'
          description: At one threshold that holds only overall.
      type: object
      title: ThresholdBaselines
      description: The overall rates at other thresholds. The differences from them show the trade-off.
    Tracking:
      properties:
        value:
          type: number
          title: Value
        chance:
          type: number
          title: Chance
          description: Its mean under random permutation of the patients among the clusters.
      type: object
      required:
      - value
      - chance
      title: Tracking
      description: One measure of the association between the clusters and an attribute.
    TrainedOn:
      properties:
        rows:
          type: integer
          title: Rows
          default: 0
        patients:
          type: integer
          title: Patients
          default: 0
      type: object
      title: TrainedOn
      description: 'Rows excluded before the audit: all rows of each patient with an image in the model''s training data.'
    Validation:
      properties:
        data:
          type: string
          title: Data
          description: The images and patients on which the results were measured.
        results:
          additionalProperties:
            $ref: '#/components/schemas/JsonValue'
          type: object
          title: Results
      additionalProperties: false
      type: object
      required:
      - data
      - results
      title: Validation
      description: A model's performance on held-out labelled images.
    ValueChange:
      properties:
        image:
          type: string
          title: Image
        field:
          type: string
          title: Field
        old:
          type: string
          title: Old
        new:
          anyOf:
          - type: string
          - type: 'null'
          title: New
          description: Null if the value would be cleared.
      type: object
      required:
      - image
      - field
      - old
      - new
      title: ValueChange
    Problem:
      description: The body of every error response.
      properties:
        type:
          default: about:blank
          title: Type
          type: string
        title:
          title: Title
          type: string
        status:
          title: Status
          type: integer
        code:
          description: A stable identifier to branch on. Each response lists its codes; later releases may add more.
          examples:
          - dataset_not_found
          title: Code
          type: string
        detail:
          description: The cause, and how to fix it.
          examples:
          - There is no dataset named 'clinc'.
          title: Detail
          type: string
        problems:
          default: []
          description: One sentence for each invalid file, row or field.
          items:
            type: string
          title: Problems
          type: array
        errors:
          default: []
          description: The invalid files, rows and fields, as data.
          items:
            $ref: '#/components/schemas/ErrorDetail'
          title: Errors
          type: array
      required:
      - title
      - status
      - code
      - detail
      title: Problem
      type: object
  securitySchemes:
    key:
      type: http
      description: Required once any key exists.
      scheme: bearer
  headers:
    X-Request-Id:
      description: The request's id in the access log.
      schema:
        type: string
    Retry-After:
      description: Seconds to wait before the next request.
      schema:
        type: integer
    Location:
      description: The path to poll until its status is 200.
      schema:
        type: string
    WWW-Authenticate:
      description: Always `Bearer`.
      schema:
        type: string
  parameters:
    RequestId:
      name: X-Request-Id
      in: header
      description: Kept if it matches `^[A-Za-z0-9._:@+/=-]{1,128}$`, and otherwise replaced. It is logged, so it must not
        identify a patient.
      schema:
        type: string
  responses:
    Problem400:
      description: 'Bad Request. `code` is one of:


        - `malformed_request`: The body cannot be parsed.'
      headers:
        X-Request-Id:
          $ref: '#/components/headers/X-Request-Id'
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem401:
      description: 'Unauthorized. `code` is one of:


        - `unauthorized`: The API key is missing, unknown or revoked.'
      headers:
        X-Request-Id:
          $ref: '#/components/headers/X-Request-Id'
        WWW-Authenticate:
          $ref: '#/components/headers/WWW-Authenticate'
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem403:
      description: 'Forbidden. `code` is one of:


        - `missing_scope`: The key lacks the scope.

        - `dataset_forbidden`: The key is limited to other datasets.

        - `origin_forbidden`: No key exists, and the request is not local and same-origin.'
      headers:
        X-Request-Id:
          $ref: '#/components/headers/X-Request-Id'
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem404:
      description: 'Not Found. `code` is one of:


        - `not_found`: No such path.

        - `dataset_not_found`: No such dataset.

        - `case_not_found`: No such case.

        - `patient_not_found`: No case or audit has any of the patient ids.

        - `model_not_found`: The model or version is not served, or has no predictions in the dataset.

        - `encoder_not_found`: The dataset has no embeddings by that encoder.

        - `audit_not_found`: No such audit.

        - `policy_not_found`: The dataset has no policy.

        - `run_not_found`: No such cluster run.

        - `thumbnail_not_found`: The case has no thumbnail.'
      headers:
        X-Request-Id:
          $ref: '#/components/headers/X-Request-Id'
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem408:
      description: 'Request Timeout. `code` is one of:


        - `request_timeout`: The body stopped arriving.'
      headers:
        X-Request-Id:
          $ref: '#/components/headers/X-Request-Id'
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem409:
      description: 'Conflict. `code` is one of:


        - `conflict`: Any other conflict with stored data.

        - `label_conflict`: A case already has another label.

        - `metadata_conflict`: A case already has another patient id, date or attribute value.

        - `embedding_conflict`: A case already has another embedding under that encoder name.

        - `ambiguous_case`: A row matches several cases.

        - `ambiguous_model`: The dataset has several model versions; set `model`.

        - `ambiguous_patient`: A patient id has several datasets or issuers.

        - `concurrent_erasure`: Cases were erased during the request; send it again.

        - `policy_model_not_served`: The server does not have the model version in the dataset''s policy.

        - `upload_required`: The model''s encoder has not embedded the images.

        - `run_not_finished`: The dataset has no finished cluster run.

        - `run_finished`: The run has ended, so it cannot be cancelled.

        - `run_cancelled`: The run was cancelled.

        - `run_erased`: The run''s cases or model were erased.'
      headers:
        X-Request-Id:
          $ref: '#/components/headers/X-Request-Id'
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem413:
      description: 'Content Too Large. `code` is one of:


        - `too_large`: The request, an image or a table exceeds a limit.'
      headers:
        X-Request-Id:
          $ref: '#/components/headers/X-Request-Id'
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem422:
      description: 'Unprocessable Content. `code` is one of:


        - `invalid_input`: Any other invalid input.

        - `unknown_field`: The endpoint has no such field or query parameter.

        - `repeated_field`: A field with one value was sent twice.

        - `missing_field`: A required field is absent.

        - `invalid_field`: A field has an invalid value.

        - `invalid_json`: The body is not JSON.

        - `invalid_content_type`: The endpoint takes JSON and got a form, or the reverse.

        - `missing_filename`: A file part has no `filename`.

        - `invalid_image`: A file is not a readable image.

        - `image_not_scored`: The image is ungradable or out of scope, so it has no heat map.

        - `invalid_table`: A file is not a readable table.

        - `column_not_found`: The table lacks a column.

        - `ambiguous_column`: Several columns fit one role.

        - `invalid_value`: A row has an invalid label, date, score or other value.

        - `manifest_mismatch`: A file has no manifest row, or no unique one.

        - `unknown_case`: A row matches no case.

        - `case_not_predicted`: A row''s case has no prediction by the model.

        - `all_rows_rejected`: With `on_error=skip`, no row is left to audit.

        - `stored_not_audited`: No case in the batch has a score. Its values were stored all the same.

        - `attribute_not_found`: No row has the attribute.

        - `group_not_found`: No row is in a group that `where` names.

        - `too_many_groups`: The analysis has too many groups or periods.

        - `too_few_patients`: The analysis needs more patients.

        - `verification_bias`: The labelled cases are not representative, so no threshold can be chosen.

        - `no_predictions`: The dataset has no predictions.

        - `no_embeddings`: The dataset has no embeddings.

        - `no_scores`: No selected row has a score.

        - `no_labels`: The analysis needs labels.

        - `no_dates`: The analysis needs dates.

        - `only_training_patients`: The model was trained on every labelled patient.

        - `run_failed`: The cluster run failed.'
      headers:
        X-Request-Id:
          $ref: '#/components/headers/X-Request-Id'
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem429:
      description: 'Too Many Requests. `code` is one of:


        - `busy`: A queue is full.'
      headers:
        X-Request-Id:
          $ref: '#/components/headers/X-Request-Id'
        Retry-After:
          $ref: '#/components/headers/Retry-After'
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem503:
      description: 'Service Unavailable. `code` is one of:


        - `unavailable`: The database, a disk or a device is not usable.

        - `out_of_memory`: Other requests hold the memory that this one needs.'
      headers:
        X-Request-Id:
          $ref: '#/components/headers/X-Request-Id'
        Retry-After:
          $ref: '#/components/headers/Retry-After'
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
