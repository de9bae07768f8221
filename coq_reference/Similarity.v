(** * Inner product and Jaccard distance

    Both are rational, so each is its own key, and the theorems of KeyOrder.v rank rows by it.
    Like the cosine they change under a shift, so their coordinates are signed rationals. *)

From KNN Require Export Cosine.
Local Open Scope Q_scope.

(** The greater the product, the nearer the row. This distance may be negative. *)
Definition inner_product_dist (q x : vector) : Q := - dot q x.

Definition is_nonzero (a : Q) : bool := negb (Qeq_bool a 0).

(** How many columns are nonzero in both vectors. *)
Fixpoint shared_columns (v w : vector) : Z :=
  match v, w with
  | a :: v', b :: w' => (if is_nonzero a && is_nonzero b then 1 else 0) + shared_columns v' w'
  | _, _ => 0
  end%Z.

(** Of the columns that are nonzero in either vector, the share that are so in only one.
    [Z.to_pos 0] is 1, which puts two zero vectors at distance 0. *)
Definition jaccard_dist (q x : vector) : Q :=
  let both := shared_columns q x in
  let either := (shared_columns q q + shared_columns x x - both)%Z in
  (either - both) # Z.to_pos either.

(** ** Counting columns *)

Notation holds v j := (is_nonzero (nth j v 0)).
Notation how_many n test := (Z.of_nat (length (filter test (seq 0 n)))).

Lemma shared_columns_bounds : forall v w,
  (0 <= shared_columns v w <= Z.min (shared_columns v v) (shared_columns w w))%Z.
Proof.
  assert (H : forall v, (0 <= shared_columns v v)%Z)
    by (induction v as [| a v IH]; cbn [shared_columns]; [| destruct (is_nonzero a)]; cbn [andb]; lia).
  induction v as [| a v IH]; intros w; [specialize (H w); simpl; lia |].
  destruct w as [| b w]; [specialize (H (a :: v)); cbn [shared_columns] in *; lia |].
  specialize (IH w). cbn [shared_columns]. destruct (is_nonzero a), (is_nonzero b); cbn [andb]; lia.
Qed.

Lemma how_many_cons n (test : nat -> bool) :
  how_many (S n) test = ((if test 0%nat then 1 else 0) + how_many n (fun j => test (S j)))%Z.
Proof.
  assert (H : forall l, length (filter test (map S l)) = length (filter (fun j => test (S j)) l))
    by (induction l as [| j l IH]; simpl; [| destruct (test (S j))]; simpl; congruence).
  cbn [seq filter]. rewrite <- seq_shift, <- H. destruct (test 0%nat); cbn [length]; lia.
Qed.

Lemma shared_columns_spec : forall q x, length x = length q ->
  how_many (length q) (fun j => holds q j && holds x j) = shared_columns q x /\
  how_many (length q) (fun j => holds q j || holds x j) =
  (shared_columns q q + shared_columns x x - shared_columns q x)%Z.
Proof.
  induction q as [| a q IH]; intros [| b x]; try easy. intros [= [Hboth Heither]%IH].
  cbn [length]. rewrite !how_many_cons. cbn [nth shared_columns]. rewrite Hboth, Heither.
  destruct (is_nonzero a), (is_nonzero b); cbn [andb orb]; lia.
Qed.

(** ** The theorems *)

(** Jaccard distance is 1 less the size of the intersection of the sets of nonzero columns over
    that of their union, and 0 if both sets are empty. *)
Theorem jaccard_dist_spec : forall q x, length x = length q ->
  let both := how_many (length q) (fun j => holds q j && holds x j) in
  let either := how_many (length q) (fun j => holds q j || holds x j) in
  jaccard_dist q x == if (either =? 0)%Z then 0 else 1 - inject_Z both / inject_Z either.
Proof.
  intros q x [-> ->]%shared_columns_spec. pose proof (shared_columns_bounds q x) as H.
  unfold jaccard_dist. cbv zeta.
  destruct (shared_columns q q + shared_columns x x - shared_columns q x)%Z eqn:E; [| | lia];
    unfold Qeq, Qminus, Qdiv, Qplus, Qopp, Qmult, Qinv, inject_Z; cbn [Z.eqb Z.to_pos Qnum Qden]; lia.
Qed.

(** Jaccard distance lies between 0 and 1. *)
Theorem jaccard_dist_range : forall q x, 0 <= jaccard_dist q x <= 1.
Proof.
  intros q x. pose proof (shared_columns_bounds q x). unfold jaccard_dist, Qle. cbn [Qnum Qden]. lia.
Qed.

(** By inner product, another row may be nearer to a vector than that vector itself. *)
Theorem inner_product_self_not_nearest :
  exists q x, inner_product_dist q x < inner_product_dist q q.
Proof. now exists [1], [2]. Qed.

(** Only whether a value is zero counts, so the first two rows tie. *)
Example rows_by_overlap :
  map (jaccard_dist [1; 1; 0]) [[5; 0; 0]; [0; -1; 0]; [1; 1; 1]; [0; 0; 0]] =
  [1 # 2; 1 # 2; 1 # 3; 2 # 2].
Proof. reflexivity. Qed.
