(** * What a valid certificate shows

    This file has definitions only. With those that it names, they are all that you have to read
    to know what the checkers' theorems say. *)

From Coq Require Export Sorted.
From KNN Require Export Similarity Rational Primitives.
Local Open Scope Q_scope.

(** ** Distances *)

Inductive metric := Euclidean | Manhattan | Chebyshev | Hamming | Cosine | InnerProduct | Jaccard.

(** A rational that grows with the distance: the square of the Euclidean distance,
    1 - cos |cos| for the cosine distance 1 - cos, and any other distance itself. *)
Definition score (m : metric) (q x : vector) : Q :=
  match m with
  | Euclidean => exact_sq_euclidean q x
  | Manhattan => exact_manhattan q x
  | Chebyshev => exact_chebyshev q x
  | Hamming => exact_hamming q x * (1 # Pos.of_nat (length q))
  | Cosine => 1 - cosine_key q x / dot q q
  | InnerProduct => inner_product_dist q x
  | Jaccard => jaccard_dist q x
  end.

(** The score of a point at distance [r]. *)
Definition as_score (m : metric) (r : Q) : Q :=
  match m with
  | Euclidean => signed_square r
  | Cosine => 1 - signed_square (1 - r)
  | _ => r
  end.

Inductive norm := L2 | L1 | Linf.

Definition metric_of (p : norm) : metric :=
  match p with L2 => Euclidean | L1 => Manhattan | Linf => Chebyshev end.

(** A double of either sign, with no upper limit on its exponent. *)
Definition IsDouble (d : Q) : Prop :=
  exists m e : Z, (0 <= m < 2 ^ 53 /\ 0 <= e)%Z /\ Qabs d == m * 2 ^ e # Z.to_pos (2 ^ 1074).

(** [d] is the least double that is no less than the distance whose score is [s]. *)
Definition IsRoundedUp (m : metric) (s d : Q) : Prop :=
  IsDouble d /\ s <= as_score m d /\
  forall other, IsDouble other -> s <= as_score m other -> d <= other.

Definition four_ulps (d : Q) : Q := Qabs d * (1 # Z.to_pos (2 ^ 50)).

Definition largest_double : Q := 2 ^ 1024 - 2 ^ 971 # 1.

(** ** The training data

    Its values are given as integers over one denominator, [scale]. *)

Notation sparse := (list (nat * Z)).

Inductive table := Dense (rows : list (list Z)) | Sparse (rows : list sparse).

Record training := { width : nat; scale : positive; cells : table; labels : list label }.

Definition expand (columns : nat) (x : sparse) : list Z := map (lookup x) (seq 0 columns).

Definition over (denominator : positive) (v : list Z) : vector := map (fun n => n # denominator) v.

Definition numerators (data : training) (i : nat) : list Z :=
  match cells data with
  | Dense rows => nth i rows []
  | Sparse rows => expand (width data) (nth i rows [])
  end.

Definition point (data : training) (i : nat) : vector := over (scale data) (numerators data i).

Definition label_of (data : training) (i : nat) : label := nth i (labels data) 0%nat.

Definition row_count (data : training) : nat := length (labels data).

(** ** Neighbours and votes, where row [i] has the score [key i] and the label [class_of i] *)

Section Votes.
  Variables (key : nat -> Q) (class_of : nat -> label).

  Definition Precedes (i j : nat) : Prop := key i < key j \/ key i == key j /\ (i < j)%nat.

  (** [rows] are the first of [eligible] by (distance, row), in that order. *)
  Definition AreFirst (eligible rows : list nat) : Prop :=
    StronglySorted Precedes rows /\ incl rows eligible /\
    forall i j, In i rows -> In j eligible -> ~ In j rows -> Precedes i j.

  (** [near] is a valid choice of [K] nearest rows, with any choice among tied rows. *)
  Definition AreNearest (K : nat) (eligible near : list nat) : Prop :=
    let labelled := map (fun i => (i, class_of i)) in
    IsNearestBy (fun i j => key i <= key j) K (labelled eligible) (labelled near).

  (** 1 / distance. If any of [near] are at distance 0, they alone vote. *)
  Definition reciprocal_weight (near : list nat) : nat -> Q :=
    let touching := existsb (fun i => Qeq_bool (key i) 0) near in
    fun i => if touching then (if Qeq_bool (key i) 0 then 1 else 0) else / key i.

  Definition total_weight (weight : nat -> Q) (near : list nat) (c : label) : Q :=
    fold_right Qplus 0 (map weight (group class_of near c)).
End Votes.

Definition Outweighs (total : label -> Q) (c : label) : Prop :=
  forall d, d <> c -> total d < total c.

Definition IsWeightedVote (outcome : option label) (total : label -> Q) : Prop :=
  match outcome with
  | Some c => Outweighs total c
  | None => forall c, ~ Outweighs total c
  end.

(** ** Predictions *)

(** A distance between decimals is rounded more than once, so it is only [Near] the true one. *)
Inductive distance :=
| Exact (stated_score : Q)
| RoundedUp (stated_distance : Q)
| Near (stated_distance : Q)
| Overflow.

(** Under Euclidean and cosine distance 1 / distance is irrational. Such a vote is [Unstated]. *)
Inductive vote :=
| Uniform (outcome : option label) (determined : bool) (counts : list (label * Z))
| Weighted (outcome : option label) (determined : bool)
| Unstated.

(** The query's values are integers over [scale * finer]. *)
Record question := {
  measured_by : metric; query : sparse; finer : positive; left_out : option nat }.

(** Each list in [distances] says something of the distance to every neighbour. *)
Record prediction := {
  asked : question; neighbors : list nat; distances : list (list distance); voted : vote }.

Definition query_point (data : training) (q : question) : vector :=
  over (scale data * finer q) (expand (width data) (query q)).

Definition may_vote (q : question) (i : nat) : bool :=
  match left_out q with Some j => negb (i =? j)%nat | None => true end.

(** An inner product may be negative, so its reciprocal is no weight. *)
Definition has_rational_weights (m : metric) : bool :=
  match m with Euclidean | Cosine | InnerProduct => false | _ => true end.

(** The lowest finite double is reported for any inner product's distance that is below it. *)
Definition IsClipped (m : metric) (s d : Q) : Prop := d == - largest_double /\ s <= as_score m d.

Definition DistanceHolds (m : metric) (s : Q) (stated : distance) : Prop :=
  match stated with
  | Exact t => s == t
  | RoundedUp d => IsRoundedUp m s d \/ IsClipped m s d
  | Near d => as_score m (d - four_ulps d) <= s <= as_score m (d + four_ulps d) \/ IsClipped m s d
  | Overflow => as_score m largest_double < s
  end.

Definition VoteHolds (m : metric) (key : nat -> Q) (class_of : nat -> label)
    (eligible rows : list nat) (v : vote) : Prop :=
  let Outcome (determined : bool) (Gives : list nat -> Prop) :=
    Gives rows /\
    (determined = true <->
     forall near, AreNearest key class_of (length rows) eligible near -> Gives near) in
  match v with
  | Uniform outcome determined counts =>
      Outcome determined (fun near => IsVote outcome (map class_of near)) /\
      forall c, lookup counts c = Z.of_nat (count (map class_of rows) c)
  | Weighted outcome determined =>
      Outcome determined (fun near =>
        IsWeightedVote outcome (total_weight class_of (reciprocal_weight key near) near)) /\
      has_rational_weights m = true
  | Unstated => True
  end.

Definition PredictionHolds (data : training) (claim : prediction) : Prop :=
  let q := asked claim in
  let key i := score (measured_by q) (query_point data q) (point data i) in
  let eligible := filter (may_vote q) (seq 0 (row_count data)) in
  (forall j, left_out q = Some j ->
     (j < row_count data)%nat /\ Forall2 Qeq (query_point data q) (point data j)) /\
  neighbors claim <> [] /\ AreFirst key eligible (neighbors claim) /\
  Forall (Forall2 (fun i => DistanceHolds (measured_by q) (key i)) (neighbors claim))
    (distances claim) /\
  VoteHolds (measured_by q) key (label_of data) eligible (neighbors claim) (voted claim).

(** ** Prunings *)

Record pruning := {
  separated_in : norm; separation : Q; kept : list nat; matching : list (nat * nat);
  optimality_gap : nat }.

(** [subset] lists rows of the data, and those with different labels are at least 2r apart. *)
Definition IsSeparatedSubset (data : training) (p : norm) (r : Q) (subset : list nat) : Prop :=
  NoDup subset /\ (forall i, In i subset -> (i < row_count data)%nat) /\
  IsSeparatedBy (score (metric_of p)) (as_score (metric_of p) (2 * r))
    (map (fun i => (point data i, label_of data i)) subset).

Definition PruningHolds (data : training) (claim : pruning) : Prop :=
  let Separated := IsSeparatedSubset data (separated_in claim) (separation claim) in
  Separated (kept claim) /\
  forall other, Separated other -> (length other <= length (kept claim) + optimality_gap claim)%nat.

(** ** Radii of a uniform vote, for any K *)

Notation interval := (option Z * option Z)%type.

(** The centre, the bounds and the example are integers over [scale * refinement].
    [None] is no bound, an infinite [lower], or no example. An example comes with [upper]. *)
Record radius := {
  moved_in : norm; refinement : positive; centre : list Z; answer : label;
  bounds : list interval; lower : option Q; example : option (list Z * Q) }.

Definition InBounds (denominator : positive) : list interval -> vector -> Prop :=
  Forall2 (fun side a => (forall low, fst side = Some low -> low # denominator <= a) /\
                         (forall high, snd side = Some high -> a <= high # denominator)).

(** The steps of a proof by cases, which Cases.v explains. They only guide the checker.
    A pair of a conflict is a near row and a far row, and has a weight. *)
Inductive step :=
| Split (row : nat)
| Focus (listed : list (option label * nat))
| Screen (guards : list nat)
| Conflict (pairs : list (nat * nat * Z)) (walls : sparse)
| Count.

(** Neighbours are ranked by the metric of [ranked_in]. Each column has a unit of change, which is
    its entry of [units] over [units_over]. *)
Record vote_radius := {
  ranked_in : norm; neighbor_count : nat; units : list positive; units_over : positive;
  wins_ties_with : list label; bracket : radius; steps : list step }.

Definition in_units (claim : vote_radius) (z : vector) : vector :=
  map2 (fun a u => a / (Zpos u # units_over claim)) z (units claim).

(** Among the first K rows by (distance from [z], row), every other class has fewer votes than the
    answer, or has as many and is one that the answer wins ties with. *)
Definition Keeps (data : training) (claim : vote_radius) (z : vector) : Prop :=
  let key i := score (metric_of (ranked_in claim)) z (point data i) in
  let own := answer (bracket claim) in
  forall rows, length rows = neighbor_count claim -> AreFirst key (seq 0 (row_count data)) rows ->
    let votes := count (map (label_of data) rows) in
    forall c, c <> own -> (votes c < votes own)%nat \/ votes c = votes own /\ In c (wins_ties_with claim).

Definition VoteRadiusHolds (data : training) (claim : vote_radius) : Prop :=
  let stated := bracket claim in
  let m := metric_of (moved_in stated) in
  let denominator := (scale data * refinement stated)%positive in
  let x := over denominator (centre stated) in
  let Allowed := InBounds denominator (bounds stated) in
  let move_to z := score m (in_units claim x) (in_units claim z) in
  (1 <= neighbor_count claim <= row_count data)%nat /\
  length x = width data /\ length (units claim) = width data /\ Allowed x /\ Keeps data claim x /\
  (forall z, Allowed z -> (forall r, lower stated = Some r -> move_to z < as_score m r) ->
     Keeps data claim z) /\
  forall y upper, example stated = Some (y, upper) ->
    let z := over denominator y in
    Allowed z /\ move_to z <= as_score m upper /\ ~ Keeps data claim z.
